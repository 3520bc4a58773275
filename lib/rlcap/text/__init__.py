"""The tokenizers and the vocabulary."""
