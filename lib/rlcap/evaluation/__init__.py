"""From a variant to its captions, its scores, and the details that the report is made of."""
