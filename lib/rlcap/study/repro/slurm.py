"""Stages as Slurm jobs. A job runs only the stage's command: DVC stays on this machine."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Collection, Sequence
from functools import partial
from multiprocessing.process import BaseProcess
from pathlib import Path

from rlcap.errors import UserError
from rlcap.files import value_digest
from rlcap.study.repro.task import Task, in_shell, is_named, start

OPTION = re.compile(r"(?:([^=:]+):)?(?:--)?([a-z][a-z-]*(?:=.*)?)", re.DOTALL)
OURS = {"array", "chdir", "dependency", "error", "job-name", "output", "requeue", "wait", "wrap"}
# The states of a job that Slurm has ended for no fault of the stage's.
CUT_SHORT = {"TIMEOUT", "PREEMPTED", "NODE_FAIL", "BOOT_FAIL", "CANCELLED"}
ENDED = {*CUT_SHORT, "COMPLETED", "FAILED", "OUT_OF_MEMORY", "DEADLINE"}
KILLED = {128 + signal.SIGKILL, 128 + signal.SIGTERM}  # as a shell reports them
SECONDS_FOR_A_NETWORK_DISK = 60  # to show here what a job wrote there

SCRIPT = """\
#!/bin/bash
export OMP_NUM_THREADS=${{OMP_NUM_THREADS:-$SLURM_CPUS_ON_NODE}}
launch=()
if [ "$SLURM_JOB_NUM_NODES" -gt 1 ]; then
  export RLCAP_TORCHRUN="--nnodes $SLURM_JOB_NUM_NODES --rdzv-backend c10d --rdzv-id $SLURM_JOB_ID \
--rdzv-endpoint $HOSTNAME:$((20000 + SLURM_JOB_ID % 10000)) --nproc-per-node auto $RLCAP_TORCHRUN"
  launch=(srun --ntasks-per-node=1 --ntasks="$SLURM_JOB_NUM_NODES" --kill-on-bad-exit \
--cpus-per-task="${{SLURM_CPUS_PER_TASK:-1}}")
fi
{commands}
status=$?
echo $status > {status}
exit $status
"""


class Slurm:
    def __init__(self, jobs: int | None, options: Sequence[str], names: Collection[str]) -> None:
        """Each of `options` is `[STAGES:]NAME[=VALUE]`. `names` are those of all stages."""
        if shutil.which("sbatch") is None:
            raise UserError("--slurm: there is no sbatch on this machine")
        self.jobs = jobs or len(names)
        self._options = [_parse(text, names) for text in options]

    def __str__(self) -> str:
        return "each as a Slurm job"

    def start(self, task: Task, alone: bool) -> BaseProcess:
        options = [
            option
            for patterns, option in self._options
            if any(is_named(task.name, pattern) for pattern in patterns)
        ]
        return start(task, partial(_run_as_job, options))

    def was_cut_short(self, status: int) -> bool:
        return status == os.EX_TEMPFAIL


def _parse(text: str, names: Collection[str]) -> tuple[list[str], str]:
    if not (match := OPTION.fullmatch(text)):
        raise UserError(f"--sbatch {text}: expected [STAGES:]NAME[=VALUE], such as train:time=60")
    patterns, option = (match[1] or "*").split(","), match[2]
    if (key := option.partition("=")[0]) in OURS:
        raise UserError(f"--sbatch {text}: rlcap decides {key} itself")
    for pattern in patterns:
        if not any(is_named(name, pattern) for name in names):
            raise UserError(f"--sbatch {text}: dvc.yaml has no stage {pattern}")
    return patterns, f"--{option}"


def _run_as_job(options: Sequence[str], task: Task) -> None:
    """Submit it and wait. This process ends as the job does, and the job if this process does."""
    name = f"{task.name.replace(',', '_')}.{value_digest(task.environment['DVC_ROOT'])[:8]}"
    cancel = ["scancel", f"--user={os.getuid()}", f"--name={name}"]
    record = task.log.with_suffix(".status")

    def leave(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_IGN)
        sys.exit(0 if _status(record) == 0 else 128 + number)  # it may have ended unnoticed

    _slurm(*cancel)  # one that was left when this machine went down
    record.unlink(missing_ok=True)
    signal.signal(signal.SIGTERM, leave)
    try:
        job = _submit(task, name, options, record)
        state = _wait(job)
    except BaseException:
        subprocess.run(cancel, start_new_session=True)
        raise
    if state not in CUT_SHORT:
        _wait_for([record])
    status = _status(record)
    if status == 0:
        _wait_for(task.outputs)
    elif state == "OUT_OF_MEMORY":
        raise UserError(f"job {job} ran out of memory; ask for more, as in --sbatch mem=64G")
    elif state in CUT_SHORT or status in KILLED or status is None:
        print(f"job {job} was cut short ({state if state in CUT_SHORT else 'killed'})")
        sys.exit(os.EX_TEMPFAIL)
    else:
        sys.exit(1 if status == os.EX_TEMPFAIL else status)


def _status(record: Path) -> int | None:
    return int(record.read_text() or -1) if record.exists() else None


def _submit(task: Task, name: str, options: Sequence[str], record: Path) -> str:
    commands = " &&\n".join('"${launch[@]}" ' + shlex.join(in_shell(c)) for c in task.commands)
    answer = _slurm(
        *("sbatch", *options, "--parsable", f"--job-name={name}", "--dependency=singleton"),
        *("--no-requeue", "--open-mode=append", f"--output={str(task.log).replace('%', '%%')}"),
        script=SCRIPT.format(commands=commands, status=shlex.quote(str(record))),
    )
    return answer.strip().partition(";")[0]


def _wait(job: str) -> str:
    """The state that it ended in. The longer it takes, the less often Slurm is asked."""
    began, waiting_for = time.monotonic(), ""
    while True:
        time.sleep(min(30, 0.5 + (time.monotonic() - began) / 20))
        command = ["squeue", "--noheader", "--states=all", f"--jobs={job}", "--format=%T %r"]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode and "Invalid job id" not in done.stderr:
            continue  # the controller is away, and its jobs go on
        state, _, reason = done.stdout.strip().partition(" ")
        if state in ENDED or not state:  # Slurm forgets a job some minutes after its end
            return state
        if state == "PENDING" and reason != waiting_for:
            print(f"job {job} is pending ({(waiting_for := reason)})")


def _wait_for(paths: Sequence[Path]) -> None:
    deadline = time.monotonic() + SECONDS_FOR_A_NETWORK_DISK
    while not all(path.exists() for path in paths) and time.monotonic() < deadline:
        time.sleep(1)


def _slurm(*command: str, script: str = "") -> str:
    done = subprocess.run(command, input=script, capture_output=True, text=True)
    if done.returncode:
        raise UserError(" ".join(done.stderr.split()))
    return done.stdout
