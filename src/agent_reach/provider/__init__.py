"""Serving capabilities from Python."""
