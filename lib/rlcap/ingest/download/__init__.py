"""The download stage: get a dataset, and list its files."""
