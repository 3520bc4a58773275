"""Image captioners trained by reinforcement learning."""
