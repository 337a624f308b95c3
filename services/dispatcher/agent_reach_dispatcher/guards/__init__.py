"""What protects backends and the dispatcher. Each is told the time, and does no I/O."""
