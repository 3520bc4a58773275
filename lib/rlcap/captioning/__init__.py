"""Captioning new photos: the search that some folders make up, its figures, and the command."""
