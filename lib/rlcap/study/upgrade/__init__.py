"""`rlcap upgrade`: bring a study's code, stages and parameters up to the installed rlcap."""
