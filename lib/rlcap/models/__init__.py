"""Policies, the value network, the embedding, and their files."""
