"""The official metrics, and the Python API's `score` and `CiderReward`."""
