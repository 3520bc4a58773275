"""Captioning new photos: `Captioner`, its figures, and what `rlcap caption` does."""
