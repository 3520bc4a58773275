"""Two processes on this machine."""

import os
import subprocess
import sys

from support.study import PROJECT

TWO = ("--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2")


def run_twice(script, *arguments):
    path = os.pathsep.join(str(PROJECT / folder) for folder in ("lib", "tests"))
    command = [sys.executable, "-m", "torch.distributed.run", *TWO, script, *arguments]
    environment = os.environ | {"PYTHONPATH": path, "PYTHONSAFEPATH": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-4000:]
