"""Keep features and models through an upgrade, although the code that DVC watches has changed."""

import json
import os
import subprocess
import sys
from pathlib import Path

from rlcap.errors import UserError
from rlcap.files import read_json, value_digest, write_json
from rlcap.settings.params import PARAMS, read_yaml
from rlcap.study.create import LOCK
from rlcap.training.history import FORMAT


def current_stages(study: Path) -> set[str]:
    """Those of features and training that are up to date."""
    if not (study / LOCK).exists():
        return set()
    values = read_yaml(study / PARAMS)
    named = {f"features@{n}" for n in values["features"]} | {f"train@{n}" for n in values["runs"]}
    locked = named & set(read_yaml(study / LOCK)["stages"])
    return locked and locked - set(json.loads(_dvc(study, "status", "--json")))


def keep_results(study: Path, current: set[str]) -> list[str]:
    """Prepare the data anew, and enter in the lock those stages whose inputs came out the same."""
    if not current:
        return []
    photos, texts = _inputs(study)
    print("Preparing the data, to see which results still hold.", flush=True)
    _dvc(study, "repro", "prepare")
    now = _inputs(study)
    kinds = ["features@"] * (now[0] == photos) + ["train@"] * (now == (photos, texts))
    kept = sorted(stage for stage in current if stage.startswith(tuple(kinds)))
    for name in (stage.removeprefix("train@") for stage in kept if stage.startswith("train@")):
        if not (history := study / f"reports/history/{name}.json").exists():
            write_json(history, {"format": FORMAT, "seeds": []})
            (study / f"reports/live/{name}/plots").mkdir(parents=True, exist_ok=True)
    if kept:
        _dvc(study, "commit", "--force", *kept)
    return kept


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
