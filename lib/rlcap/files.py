"""Atomic writes, versioned JSON, digests, and the scratch folder that runs resume from."""

import gzip
import hashlib
import io
import json
import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rlcap.errors import UserError


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path to write to. It takes the place of `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno is not None and error.filename is None:  # a full disk names no file
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def read_text(path: Path, limit: int | None = None) -> str:
    """The text of a file, or of a `.gz` one. `limit` is the most bytes that it may hold."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = file.read(-1 if limit is None else limit + 1)
        if limit is not None and len(content) > limit:
            raise UserError(f"{path}: larger than the limit of {limit // 10**6} MB")
        if b"\0" in content[:4]:  # UTF-16 of plain letters would pass for UTF-8
            raise UserError(f"{path}: not UTF-8, in line 1; save it as UTF-8 text")
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}: not UTF-8, in line {line}; save it as UTF-8 text") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path}: not a whole gzip file: {error}") from None


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        # A file's name need not be UTF-8. In JSON, its escapes are read back as that very name.
        partial.write_text(text, "utf-8", "backslashreplace", newline="")


def read_json(path: Path, limit: int | None = None) -> Any:
    return parse_json(read_text(path, limit), path)


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise UserError(f"{path}, line {line}: not valid JSON: {error.msg}") from None
    except RecursionError:
        raise UserError(f"{path}: JSON nested too deeply") from None
    except ValueError:
        raise UserError(f"{path}: holds a number of thousands of digits") from None


def write_json(path: Path, value: Any, indent: int | None = 2) -> None:
    write_text(path, json.dumps(value, indent=indent, ensure_ascii=False) + "\n")


def check_format(path: Path, found: object, known: int) -> None:
    if found != known:
        raise UserError(f"{path}: format version {found}, but this rlcap reads version {known}")


def read_versioned(path: Path, version: int) -> dict[str, Any]:
    """Read a JSON object whose `format` must be `version`."""
    value = read_json(path)
    check_format(path, value.get("format") if isinstance(value, dict) else None, version)
    return dict(value)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def value_digest(value: Any) -> str:
    """A digest of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def work_digest(settings: Any, files: Iterable[Path]) -> str:
    """Unfinished work is resumed only with the settings, the files and the code that made it."""
    modules = sorted(name for name in sys.modules if name.startswith("rlcap."))
    code = [Path(str(sys.modules[name].__file__)) for name in modules]
    return value_digest([settings, [file_digest(path) for path in [*files, *code]]])


def scratch_folder(*parts: str) -> Path:
    """A folder for unfinished work. DVC deletes a stage's outputs before it runs, but not this."""
    folder = Path(os.environ.get("RLCAP_SCRATCH", ".scratch"), *parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder
