"""What tests and benchmarks set up: real servers, meshes and backends."""
