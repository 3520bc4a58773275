"""Finding photos, reading them, and the list of those in a dataset."""
