"""What training reads: the feature store, the prepared text, and batches of both."""
