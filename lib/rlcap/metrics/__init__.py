"""The tokenizer, the CIDEr-D reward and the official scorers."""
