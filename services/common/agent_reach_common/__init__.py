"""What the services share: start-up, the snapshot, identity, SQL and telemetry."""
