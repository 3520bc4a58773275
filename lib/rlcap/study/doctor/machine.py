"""Whether the disks and the memory hold what a study needs."""

import resource
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import psutil
import torch

from rlcap.errors import UserError
from rlcap.study.doctor.findings import gigabytes


def device_memory(device: torch.device) -> int:
    """The bytes that this process could use, were it to drop what it holds."""
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device)
    return psutil.virtual_memory().available + psutil.Process().memory_info().rss


def peak_memory() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def check_memory(more: float, jobs: int) -> str:
    """A stage needs what this process did at its peak, and `more` bytes."""
    needed, free = peak_memory() + more, device_memory(torch.device("cpu"))
    found = f"a stage needs up to {gigabytes(needed)} of memory, and {gigabytes(free)} are free"
    if needed > free:
        raise UserError(f"{found}; free some, or lower batch_size or the network's sizes")
    fitting = int(free // needed)
    return found + f"; use `rlcap repro --jobs {fitting}`" * (fitting < jobs)


def check_disks(sizes: Mapping[Path, float]) -> str:
    """`sizes` has what each path will hold in the end. What it holds now is taken off."""
    needed: Counter[int] = Counter()
    folders: dict[int, Path] = {}  # one on each disk
    for path, size in sizes.items():
        folder = next(each for each in path.absolute().parents if each.is_dir())
        try:
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise UserError(f"{folder}: {error.strerror}; the study must write there") from None
        folders.setdefault(disk := folder.stat().st_dev, folder)
        needed[disk] += max(0, int(size) - _held(path)) if size else 0
    lines = []
    for disk, folder in folders.items():
        free = shutil.disk_usage(folder).free
        lines.append(
            f"{gigabytes(needed[disk])} more in {folder}, where {gigabytes(free)} are free"
        )
        if needed[disk] > free:
            raise UserError(
                f"the study needs {lines[-1]}; free some, move the study, or set RLCAP_SCRATCH "
                "to a folder on another disk"
            )
    return "; ".join(lines)


def _held(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
