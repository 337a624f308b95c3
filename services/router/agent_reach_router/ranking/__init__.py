"""Which capability a request means. Plain objects: only their data files are ever read."""
