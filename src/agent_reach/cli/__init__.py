"""The `agent-reach` command. Its modules import gRPC only once a command runs."""
