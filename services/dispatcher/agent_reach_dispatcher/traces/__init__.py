"""What happened to each call."""
