"""One beam search, with lookahead, sampling and reranking on top."""
