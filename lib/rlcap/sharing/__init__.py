"""Models on the Hugging Face hub: getting one by its id, and pushing one."""
