"""Import this first, so that the `lib/` beside the benchmarks is the one that they time."""

import sys
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(PROJECT / "lib"))
