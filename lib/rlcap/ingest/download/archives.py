"""Resumable, checksummed downloads, and unpacking of zip archives."""

import hashlib
import shutil
import sys
import time
import zipfile
import zlib
from collections.abc import Callable, Sequence
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

import requests
from tqdm import tqdm

from rlcap.errors import UserError, warn
from rlcap.files import value_digest
from rlcap.scratch import scratch_folder, study_folder, taking_turns
from rlcap.settings.data import Archive

ATTEMPTS = 5  # in a row that get no further; a slow link may break often and still finish
TIMEOUT = (15, 60)  # seconds to connect, and of silence
CHUNK = 1 << 16
UNPACKED = "data/downloads"  # neither DVC's nor in the scratch folder, so that nothing deletes it


def unpacked_folder(archives: Sequence[Archive]) -> Path:
    return study_folder() / UNPACKED / value_digest([each.md5.lower() for each in archives])[:12]


def kept_path(archive: Archive) -> Path:
    """Only a checked file gets this name, so a later run need not read 13 GB again to trust it."""
    name = PurePosixPath(urlsplit(archive.url).path).name
    return scratch_folder("downloads") / f"{archive.md5.lower()}-{name}"


def unpacked(archives: Sequence[Archive]) -> Path:
    """The folder with what the archives hold. Once it is there, they are never needed again."""

    def fill(folder: Path) -> None:
        paths = [download(archive) for archive in archives]
        for path in paths:
            unpack(path, folder)
        print(f"unpacked to {whole}; you may delete {paths[0].parent}", file=sys.stderr)

    whole = unpacked_folder(archives)
    return filled_once(whole, fill)


def filled_once(folder: Path, fill: Callable[[Path], object]) -> Path:
    """The folder appears only once it is whole."""
    with taking_turns(scratch_folder("downloads") / folder.name, "fetching the dataset"):
        if not folder.exists():
            partial = folder.with_name(f".{folder.name}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            fill(partial)
            partial.rename(folder)
    return folder


def download(archive: Archive, pause: float = 1.0) -> Path:
    """Return the checked file in the scratch folder, fetching whatever part of it is missing.

    `pause` is the wait in seconds before a retry. It doubles with each one that gains nothing.
    """
    path = kept_path(archive)
    md5, _, name = path.name.partition("-")
    with taking_turns(path, f"downloading {name}"):
        if not path.exists():
            _fetch_checked(archive.url, md5, path, name, pause)
    return path


def _fetch_checked(url: str, md5: str, path: Path, name: str, pause: float) -> None:
    partial = path.with_name(f"{path.name}.partial")
    partial.touch()
    _fetch_with_retries(url, partial, name, pause)
    with partial.open("rb") as file:
        found = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    if found != md5:
        partial.unlink()
        raise UserError(
            f"{url}: wrong checksum: its MD5 is {found}, but data.archives says {md5}; "
            "the download was discarded"
        )
    partial.replace(path)


def unpack(path: Path, folder: Path) -> None:
    """Unpack a zip archive, less its `__MACOSX` entries. A refused archive writes nothing."""
    try:
        with zipfile.ZipFile(path) as archive:
            entries = []
            for entry in archive.infolist():
                name = PurePosixPath(entry.filename.replace("\\", "/"))
                if name.is_absolute() or ".." in name.parts:
                    raise UserError(f"{path}: the entry {entry.filename} points outside its folder")
                if "__MACOSX" not in name.parts:
                    entries.append(entry)
            for entry in tqdm(entries, desc="unpacking", unit="file"):
                archive.extract(entry, folder)
    except (zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"{path}: not a readable zip archive: {error}") from None


def _fetch_with_retries(url: str, partial: Path, name: str, pause: float) -> None:
    furthest, failures = partial.stat().st_size, 0
    while True:
        try:
            _fetch_rest(url, partial, name)
            return
        except requests.RequestException as error:
            if not _may_pass(error):
                raise UserError(f"{url}: cannot be downloaded: {error}") from None
            size = partial.stat().st_size
            failures = 0 if size > furthest else failures + 1
            furthest = max(furthest, size)
            if failures == ATTEMPTS:
                raise UserError(
                    f"{url}: gave up after {ATTEMPTS} attempts: {error}. Run again to resume "
                    f"at byte {size:,}, or set data.root to a folder that holds the dataset"
                ) from None
            warn(f"{url}: {type(error).__name__} at byte {size:,}; trying again")
            time.sleep(pause * 2**failures)


def _may_pass(error: requests.RequestException) -> bool:
    """Whether waiting can help: it does for a broken link or a busy server, not for a 404."""
    if isinstance(error, requests.HTTPError) and error.response is not None:
        status = error.response.status_code
        return status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS
    broken = requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError
    return isinstance(error, broken)


def _fetch_rest(url: str, partial: Path, name: str) -> None:
    start = partial.stat().st_size
    headers = {"Accept-Encoding": "identity"}  # ranges count the bytes as they are sent
    if start:
        headers["Range"] = f"bytes={start}-"
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT) as response:
        if start and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # nothing lies past what is here; the checksum decides whether it is right
        response.raise_for_status()
        if response.headers.get("Content-Type", "").lower().startswith("text/html"):
            raise UserError(
                f"{url}: the server sent an HTML page, not the archive; "
                "the file may have moved, or the network may want a login"
            )
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:
            start = 0  # the server ignores ranges and sends the whole file
        length = response.headers.get("Content-Length", "")
        total = start + int(length) if length.isdecimal() else None
        with (
            partial.open("ab" if start else "wb") as file,
            tqdm(desc=name, initial=start, total=total, unit="B", unit_scale=True) as progress,
        ):
            for chunk in response.iter_content(CHUNK):
                progress.update(file.write(chunk))
