"""What a workflow definition means. `lint`, the registry and the orchestrator share it."""
