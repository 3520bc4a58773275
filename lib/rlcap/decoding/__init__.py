"""One rollout and one beam search, with lookahead and reranking on top."""
