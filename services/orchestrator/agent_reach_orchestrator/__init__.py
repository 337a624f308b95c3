"""The orchestrator: many calls, durably."""
