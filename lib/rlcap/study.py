"""`rlcap init`: make a study, which is a Git and DVC project with its own copy of the code."""

import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from rlcap.config import Study
from rlcap.errors import UserError, warn
from rlcap.params import PARAMS
from rlcap.presets import OUTPUTS, apply_preset

PACKAGE = Path(__file__).resolve().parent
TEMPLATE = "template"  # in a wheel; pyproject.toml puts these parts there
LOCK = "dvc.lock"
PARTS = (
    *("stages", "presets", "dvc.yaml", "none"),
    *(".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore"),
)


def create_study(folder: Path, preset: str, overrides: Sequence[str]) -> Study:
    """`folder` may hold other things. None is touched, and a failure leaves nothing of ours."""
    if shutil.which("git") is None:
        raise UserError("a study is a Git repository, but there is no `git` on the PATH")
    own = sorted({Path(part).parts[0] for part in PARTS} | {"lib", PARAMS.name, LOCK})
    if taken := [name for name in (*own, ".git", *OUTPUTS) if (folder / name).exists()]:
        raise UserError(f"{folder}: already holds {', '.join(taken)}; name a new folder")
    is_new = not folder.exists()
    try:
        for source, target in _files():
            (folder / target).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, folder / target)  # not the modes: an install may be read-only
        if failure := _git(folder, "init"):
            raise UserError(f"{folder}: git failed: {failure}")
        study = apply_preset(preset, overrides, folder / PARAMS, folder / "presets").study
        # Tracked from the start, or an experiment's copy would lack it, and rerun every stage.
        (folder / LOCK).write_text("schema: '2.0'\nstages: {}\n", encoding="ascii")
        if failure := _git(folder, "add", "--force", *own):
            raise UserError(f"{folder}: git failed: {failure}")
    except BaseException:
        for path in [folder] if is_new else [folder / name for name in (*own, ".git")]:
            _remove(path)
        raise
    if failure := _git(folder, "commit", "--message", "Start a study"):
        warn(f"`dvc exp run` will need a first commit, which git did not make: {failure}")
    return study


def _files() -> Iterator[tuple[Path, Path]]:
    """Each file, and its path in the study. An editable install takes them from its checkout."""
    template = PACKAGE / TEMPLATE if (PACKAGE / TEMPLATE).is_dir() else PACKAGE.parents[1]
    sources = {template / part: Path(part) for part in PARTS} | {PACKAGE: Path("lib/rlcap")}
    for source, target in sources.items():
        for path in sorted(source.rglob("*")) if source.is_dir() else [source]:
            relative = path.relative_to(source)
            if not path.is_dir() and not {"__pycache__", TEMPLATE} & set(relative.parts):
                yield path, target / relative


def _git(folder: Path, *arguments: str) -> str | None:
    """Git's last line, if it fails."""
    done = subprocess.run(
        ["git", *arguments], cwd=folder, capture_output=True, text=True, errors="replace"
    )
    return None if done.returncode == 0 else done.stderr.strip().rpartition("\n")[2] or "no reason"


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    elif path.exists():
        path.unlink()
