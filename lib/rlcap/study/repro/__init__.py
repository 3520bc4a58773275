"""`rlcap repro`: what `dvc repro` does, with independent stages side by side."""
