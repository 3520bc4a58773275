"""Each stage imports this first, to run its own project's lib and to end without a traceback."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "lib"))

from rlcap.errors import exit_cleanly

exit_cleanly()
