"""gRPC as the SDK and the services both use it."""
