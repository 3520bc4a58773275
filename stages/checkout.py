"""Each stage imports this first, so that a copy of the project runs its own lib."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "lib"))
