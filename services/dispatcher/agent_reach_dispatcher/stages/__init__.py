"""The stages. Each does one job; pipeline.py gives their order."""
