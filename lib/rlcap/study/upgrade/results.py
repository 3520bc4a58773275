"""Keep features and models through an upgrade, although the code that DVC watches has changed."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from rlcap.errors import UserError
from rlcap.files import file_digest, read_json, value_digest, write_json
from rlcap.settings.base import AUTO
from rlcap.settings.params import PARAMS, read_yaml
from rlcap.study.create import LOCK
from rlcap.training.history import FORMAT

PENDING = ".git/rlcap-upgrade.json"


def current_stages(study: Path) -> list[str]:
    """Those of features and training that are up to date."""
    if not (study / LOCK).exists():
        return []
    values = read_yaml(study / PARAMS)
    named = {f"features@{n}" for n in values["features"]} | {f"train@{n}" for n in values["runs"]}
    locked = named & set(read_yaml(study / LOCK)["stages"])
    return sorted(locked and locked - set(json.loads(_dvc(study, "status", "--json"))))


def outdated_runs(study: Path, release: list[int]) -> list[str]:
    """Those that today's code would train in another way than `release` did."""
    if release >= [0, 3, 0]:
        return []
    values = read_yaml(study / PARAMS)

    def has_changed(run: dict[str, Any]) -> bool:
        if run["objective"] == "actor_critic":  # if it has a curriculum
            length = values["corpora"][run["corpus"]]["max_length"]
            return length == AUTO or run.get("curriculum_step", 2) < length
        is_s1 = (run.get("network") or {}).get("architecture") == "cascaded"
        return run["objective"] == "alternating" or (is_s1 and "gate_weight" not in run)

    return [name for name, run in values["runs"].items() if has_changed(run)]


def remember(study: Path, current: list[str]) -> None:
    """For `keep_results`, which may have to wait until the user has resolved a conflict."""
    write_json(study / PENDING, {"stages": current, "state": _state(study)})


def keep_results(study: Path) -> list[str]:
    """Prepare the data anew, and enter in the lock those stages whose inputs came out the same."""
    pending = read_json(study / PENDING)
    (study / PENDING).unlink()
    if not pending["stages"] or pending["state"] != _state(study):
        return []
    photos, texts = _inputs(study)
    print("Preparing the data, to see which results still hold.", flush=True)
    _dvc(study, "repro", "prepare")
    now = _inputs(study)
    kinds = ["features@"] * (now[0] == photos) + ["train@"] * (now == (photos, texts))
    kept = [stage for stage in pending["stages"] if stage.startswith(tuple(kinds))]
    for name in (stage.removeprefix("train@") for stage in kept if stage.startswith("train@")):
        if not (history := study / f"reports/history/{name}.json").exists():
            write_json(history, {"format": FORMAT, "seeds": []})
            (study / f"reports/live/{name}/plots").mkdir(parents=True, exist_ok=True)
    if kept:
        _dvc(study, "commit", "--force", *kept)
    return kept


def _state(study: Path) -> list[str]:
    return [file_digest(study / name) for name in (PARAMS, LOCK) if (study / name).exists()]


def _inputs(study: Path) -> tuple[str, str]:
    """Digests of what features and training read of the prepared data."""
    prepared = study / "data/prepared"
    photos, captions = (read_json(prepared / f"{n}.json")["photos"] for n in ("photos", "captions"))
    corpora = {path.name: read_json(path) for path in prepared.glob("corpora/*.json")}
    return value_digest(photos), value_digest([captions, corpora])


def _dvc(study: Path, *arguments: str) -> str:
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}"
    command = [sys.executable, "-m", "dvc", *arguments]
    done = subprocess.run(
        command,
        cwd=study,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        raise UserError(f"`dvc {' '.join(arguments[:2])}` failed:\n{done.stderr.strip()}")
    return done.stdout
