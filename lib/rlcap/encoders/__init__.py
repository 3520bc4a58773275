"""Frozen image encoders, and the extraction of their features."""
