"""`rlcap doctor`: rehearse a study in a temporary folder, and say whether it will finish."""
