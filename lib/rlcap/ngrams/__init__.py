"""N-grams of token ids, and CIDEr on them, for rewards, validation and consensus."""
