"""Datasets: sources, captions, photos, the vocabulary, the feature store and batches."""
