"""`rlcap compare`: the paired difference between two variants, results files or experiments."""
