"""DVC's part in a run: which stages are due, and recording those that have run.

`dvc repro` does a stage in one call, `Stage.reproduce`. Here that call is cut in two where the
command would run. No other module uses DVC's internals, and tests hold the outcome to DVC's own.
"""

import json
import logging
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any, Literal
from unittest.mock import patch

from dvc.exceptions import DvcException
from dvc.logger import set_loggers_level
from dvc.output import OutputAlreadyTrackedError
from dvc.repo import Repo
from dvc.repo.reproduce import get_active_graph, plan_repro
from dvc.rwlock import RWLOCK_FILE
from dvc.stage.cache import RunCacheNotFoundError
from dvc.stage.serialize import to_lockfile
from dvc.utils.serialize import LOADERS, modify_yaml, parse_yaml

from rlcap.errors import UserError
from rlcap.files import atomic_write_in_place, read_json
from rlcap.plan.code import WATCHED
from rlcap.plan.guard import INPUT_STATES_ENV, declared_inputs, input_states
from rlcap.plan.reading import plan_file
from rlcap.settings.base import check_known
from rlcap.study.repro.task import StageTask, matches_target
from rlcap.training.card_edits import update_cards

PLAN = "plan"
# Writing dvc.lock takes seconds. What a kill keeps out of it comes back from DVC's run cache.
LOCK_SECONDS = 300

Outcome = Literal["up to date", "from the cache", "due"]


@contextmanager
def open_pipeline(targets: Sequence[str]) -> Iterator["Pipeline"]:
    """DVC's lock is held throughout, so that no other command changes what was read here."""
    with (
        set_loggers_level(logging.WARNING),
        _caching_params(),
        _as_user_errors(),
        Repo() as repo,
        repo.lock,
        _repairing_rwlock(),
        repo.scm_context(),
    ):
        pipeline = Pipeline(repo, targets)
        try:
            yield pipeline
        finally:
            pipeline.write_lock()


def repair_rwlock(study: Path) -> None:
    """On a full disk DVC leaves its list of busy files cut short, and then refuses all work."""
    try:
        read_json(path := study / ".dvc/tmp" / RWLOCK_FILE)
    except (UserError, FileNotFoundError):
        path.unlink(missing_ok=True)


class Pipeline:
    def __init__(self, repo: Any, targets: Sequence[str]) -> None:
        self._repo = repo
        graph = get_active_graph(repo.index.graph)  # a frozen stage needs nothing
        self.all_names = [stage.addressing for stage in graph]
        for target in targets:
            if not any(matches_target(name, target) for name in self.all_names):
                check_known(target, self.all_names, "dvc.yaml: stages")
        wanted = [
            stage
            for stage in repo.index.stages
            if any(matches_target(stage.addressing, target) for target in targets)
            or (not targets and stage.relpath == "dvc.yaml")
        ]
        self._stages = {stage.addressing: stage for stage in plan_repro(graph, wanted)}
        # In the order in which `dvc repro` would run them.
        self.needs = {
            name: [each.addressing for each in graph.successors(stage)]
            for name, stage in self._stages.items()
        }
        self._begun: dict[str, dict[str, str]] = {}  # each with what its command must be told
        self._unwritten: set[str] = set()
        self._written_at = time.monotonic()

    def begin(self, name: str, force: bool) -> Outcome:
        """If the stage is due, its outputs are gone, and `finish` must follow its command."""
        stage = self._stages[name]
        # Force a retried stage, or DVC takes it for unchanged.
        force = force or name in self._begun
        self._begun[name] = {}
        with _as_user_errors(), _caching_hashes(stage):
            if not force and not stage.changed():
                return "up to date"
            if stage.frozen or not stage.cmd:  # only outputs to record, or an import
                stage.run(force=force)
                self._record_in_lock(stage)
                return "up to date"
        if name == PLAN or any(Path(dep.def_path) == plan_file(name) for dep in stage.deps):
            states = input_states(declared_inputs(name))  # before DVC hashes them anew
            self._begun[name] = {INPUT_STATES_ENV: json.dumps(states)}
        with _as_user_errors(), _caching_hashes(stage):
            for out in stage.outs:  # DVC would refuse only once the stage's work was done
                if out.use_scm_ignore and self._repo.scm.is_tracked(out.fspath):
                    raise OutputAlreadyTrackedError(out)
            if name.startswith("train@"):
                update_cards(name.removeprefix("train@"))  # an edit since the run began
            stage.remove_outs()
            is_restored = not force and self._restored(stage)
            # Only after removing the outputs, or the old ones would look up to date.
            stage.save_deps()
            if not is_restored:
                return "due"
        self.finish(name)
        return "from the cache"

    def has_run(self, name: str) -> bool:
        return any(each.hash_info for each in (*self._stages[name].deps, *self._stages[name].outs))

    def changes(self, name: str) -> dict[str, str]:
        """Each of its dependencies and outputs that is not as `dvc.lock` has it, and how."""
        stage = self._stages[name]
        with _as_user_errors():
            found = {"its command": "modified"} if stage.changed_stage() else {}
            for entry in (*stage.outs, *([] if stage.frozen else stage.deps)):
                found |= {path: _state(state) for path, state in entry.status().items()}
        return found | ({"always_changed": "set"} if stage.always_changed else {})

    def recorded(self, name: str, path: Path) -> tuple[str, Path] | None:
        """The MD5 that a dependency had when the stage last ran, and its place in DVC's cache."""
        deps = (dep for dep in self._stages[name].deps if Path(dep.def_path) == path)
        if md5 := next((dep.hash_info.value for dep in deps), None):
            return md5, Path(self._repo.cache.local.oid_to_path(md5))
        return None

    def task(self, name: str, log: Path) -> StageTask:
        stage = self._stages[name]
        commands = stage.cmd if isinstance(stage.cmd, list) else stage.cmd.splitlines()
        environment = {"DVC_ROOT": self._repo.root_dir, "DVC_STAGE": name} | self._begun[name]
        outputs = [Path(out.fs_path) for out in stage.outs]
        return StageTask(name, commands, Path(stage.wdir), environment, outputs, log)

    def finish(self, name: str) -> None:
        stage = self._stages[name]
        with _as_user_errors(), _caching_hashes(stage):
            for dep in stage.deps:
                if not (name == PLAN and WATCHED.is_relative_to(dep.def_path)):  # which it writes
                    dep.save = lambda: None  # DVC would take in any edit since `begin`
            stage.save(run_cache=all(o.use_cache or o.is_metric or o.is_plot for o in stage.outs))
            stage.commit()
        self._record_in_lock(stage)

    def write_lock_now_and_then(self) -> None:
        if time.monotonic() > self._written_at + LOCK_SECONDS:
            self.write_lock()

    def write_lock(self) -> None:
        """Atomically, which DVC would not: a running stage may be reading it."""
        stages = [stage for name, stage in self._stages.items() if name in self._unwritten]
        for lock in {Path(stage.relpath).with_suffix(".lock") for stage in stages}:
            with atomic_write_in_place(lock) as partial:
                if lock.exists():
                    shutil.copyfile(lock, partial)
                with modify_yaml(partial) as content:
                    content.setdefault("schema", "2.0")
                    for stage in stages:
                        if Path(stage.relpath).parent == lock.parent:
                            content.setdefault("stages", {}).update(to_lockfile(stage))
            self._repo.scm_context.track_file(str(lock))
            self._written_at = time.monotonic()
        self._unwritten.clear()

    def _restored(self, stage: Any) -> bool:
        try:
            self._repo.stage_cache.restore(stage)
        except RunCacheNotFoundError:
            return False
        return True

    def _record_in_lock(self, stage: Any) -> None:
        if stage.cmd:
            self._unwritten.add(stage.addressing)
        else:
            stage.dump()  # to its own .dvc file


def _state(status: str | dict[str, str]) -> str:
    """Of a parameter file, DVC gives each key's."""
    return status if isinstance(status, str) else "modified"


@contextmanager
def _repairing_rwlock() -> Iterator[None]:
    repair_rwlock(Path())
    try:
        yield
    finally:
        repair_rwlock(Path())


@contextmanager
def _caching_params() -> Iterator[None]:
    """DVC would parse `params.yaml` thrice for each stage, which takes longer than all else."""
    parse = cache(parse_yaml)

    def load(path: str, fs: Any, **_: object) -> Any:
        return deepcopy(parse(fs.read_text(path, encoding="utf-8"), path))

    with patch.dict(LOADERS, {".yaml": load}):
        yield


@contextmanager
def _caching_hashes(stage: Any) -> Iterator[None]:
    """DVC would hash each dependency up to six times in one step."""
    for dep in stage.deps:
        dep.get_hash, dep.save = cache(dep.get_hash), cache(dep.save)
    try:
        yield
    finally:
        for dep in stage.deps:
            del dep.get_hash, dep.save


@contextmanager
def _as_user_errors() -> Iterator[None]:
    try:
        yield
    except DvcException as error:
        cause = f": {error.__cause__}" if error.__cause__ else ""
        raise UserError(f"{error}{cause}") from None
