"""One rollout and one beam search, with lookahead, sampling and reranking on top."""
