"""The prepare stage: splits, tokens and vocabularies."""
