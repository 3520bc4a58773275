"""Each stage imports this first: to run its own study's lib, to end without a traceback, to have
all of `params.yaml` checked before any slow work, and to fail if its inputs change under it."""

import os
import subprocess
import sys
from pathlib import Path

LIB = str(Path(__file__).resolve().parent.parent / "lib")
sys.path.insert(0, LIB)

from rlcap.errors import exit_cleanly  # noqa: E402

exit_cleanly()

from rlcap.inputs import guard_stage  # noqa: E402

guard_stage()

# In a process of its own, so that a stage imports, and depends on, only its own settings.
# torchrun's workers need not ask again, nor the stages of `rlcap repro` while the file is unedited.
is_checked = os.environ.get("RLCAP_CHECKED") == str(Path("params.yaml").stat().st_mtime_ns)
if not is_checked and "RLCAP_LAUNCHER" not in os.environ:
    check = [sys.executable, "-P", "-m", "rlcap.study.preflight"]
    if status := subprocess.run(
        check, env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    ).returncode:
        sys.exit(status)
