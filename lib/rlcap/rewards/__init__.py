"""A file for each term of a run's `reward`, and their weighted sum."""
