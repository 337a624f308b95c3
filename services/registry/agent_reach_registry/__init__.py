"""The registry: what exists, who may use it, and what is alive."""
