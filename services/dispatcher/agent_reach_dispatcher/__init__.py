"""The dispatcher: one call, governed."""
