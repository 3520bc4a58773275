"""N-grams of token ids, and CIDEr-D on them, for rewards, validation and consensus."""
