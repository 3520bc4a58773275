"""The commands that make, change and upgrade a study."""
