"""The key-value stores that the catalog can live in."""
