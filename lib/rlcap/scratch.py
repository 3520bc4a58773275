"""The scratch folder, which keeps unfinished work, and the keys that work is kept under.

DVC deletes a stage's outputs before it runs, but not this. A study shares it with its experiments,
so several processes may use it at once.
"""

import ast
import os
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import resolve_name
from pathlib import Path

from filelock import FileLock, Timeout

from rlcap.files import file_digest, value_digest

EXPERIMENTS = (".dvc", "tmp", "exps")  # where DVC puts the copies for --temp and --queue
PACKAGE = Path(__file__).resolve().parent


def study_folder() -> Path:
    """The working directory, or from an experiment's copy, the study that it was copied from."""
    for folder in Path.cwd().parents:
        if folder.parts[-len(EXPERIMENTS) :] == EXPERIMENTS:
            return folder.parents[len(EXPERIMENTS) - 1]
    return Path()


def scratch_folder(*parts: str) -> Path:
    folder = study_folder().joinpath(os.environ.get("RLCAP_SCRATCH") or ".scratch", *parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def taking_turns(path: Path, work: str) -> Iterator[None]:
    """Wait for any other process that is making `path`, so that its work is not done twice."""
    lock = FileLock(f"{path}.lock", fallback_to_soft=False)  # a soft lock would outlive a kill
    with ExitStack() as held:
        with suppress(OSError):  # a network disk may have no locks; the work is then done twice
            try:
                held.enter_context(lock.acquire(timeout=0))
            except Timeout:
                print(f"waiting for another process that is {work}", file=sys.stderr)
                held.enter_context(lock.acquire())
        yield


def code_digest(*modules: str, without: Collection[str] = ()) -> str:
    """Ask when the module is imported: an edit after that is not in the code that runs."""
    files = code_files(*modules, without=without)
    return value_digest({name: file_digest(path) for name, path in files.items()})


def code_files(*modules: str, without: Collection[str] = ()) -> dict[str, Path]:
    """These modules of rlcap and all of rlcap that they import, directly or through others.

    `package.*` stands for all its modules, for those that are imported by a name in the settings.
    """
    found: dict[str, Path] = {}
    waiting = list(modules)
    while waiting:
        name = waiting.pop()
        stem, package = PACKAGE.parent.joinpath(*name.split(".")), name.rpartition(".")[0]
        path = stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")
        if stem.name == "*":
            inside = (each.relative_to(stem.parent) for each in stem.parent.rglob("[!.]*.py"))
            names = (".".join([package, *each.with_suffix("").parts]) for each in inside)
            waiting += [each.removesuffix(".__init__") for each in names]
        elif name.startswith("rlcap.") and name not in (*found, *without) and path.is_file():
            found[name] = path
            own_package = name if stem.is_dir() else package
            waiting += [package, *imported_names(path, own_package)]
    return found


def imported_names(path: Path, package: str = "") -> Iterator[str]:
    """Each name that may be a module."""
    for node in _statements(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            yield from (source, *(f"{source}.{alias.name}" for alias in node.names))


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """At any depth. `ast.walk` takes much longer, as it also goes through each expression."""
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        for child in getattr(node, field, ()):
            yield child
            yield from _statements(child)
