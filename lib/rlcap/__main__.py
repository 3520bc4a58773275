"""`python -m rlcap`, which can run a study's own copy of the code."""

from rlcap.cli import main

main()
