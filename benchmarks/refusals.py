"""Time the refusal of each oversized input, in a process whose memory is capped."""

import gzip
import json
import os
import resource
import struct
import subprocess
import sys
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from this_clone import PROJECT

MEMORY = 10**9  # bytes of address space


def oversized(folder: Path) -> Iterator[tuple[str, list[str]]]:
    """Write each input in turn. Yields what it is, and the command that is given it."""

    def written(name: str, content: str | bytes) -> str:
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    long, deep = "kite " * 4_000_000, "[" * 5_000_000
    table = written("good.csv", "image,caption\nhuge.png,A kite\n")
    for name, content in {
        "a.csv": f"image,caption\na.jpg,{long}\n",
        "quoted.csv": f'image,caption\na.jpg,"{long}"\n',
        "token.txt": f"a.jpg#0\t{long}\n",
        "a.jsonl": json.dumps({"file_name": "a.jpg", "text": long}),
        "coco.json": json.dumps({"annotations": [{"image_id": 1, "caption": long}]}),
    }.items():
        yield "a caption of 20 million characters", ["check", written(name, content)]
    results = written("results.json", json.dumps([{"image_id": 1, "caption": long}]))
    yield "a caption of 20 million characters", ["score", results, table]
    yield "JSON nested 5 million deep", ["check", written("deep.json", deep)]
    yield "JSON nested 5 million deep", ["check", written("deep.jsonl", deep)]
    yield "JSON nested 5 million deep", ["score", "deep.json", table]
    yield "10,000 columns", ["check", written("wide.csv", "image,caption" + ",x" * 9998 + "\na,b")]
    with (folder / "large.csv").open("wb") as file:
        file.truncate(4 * 10**9)  # sparse, so it takes no disk
    yield "a file of 4 GB", ["check", "large.csv"]
    bomb = gzip.compress(b" " * 10**7) * 400
    yield "a file that unpacks to 4 GB", ["check", written("bomb.json.gz", bomb)]
    written("huge.png", _png_header(60_000))
    yield "a photo of 3,600 megapixels", ["check", table, "--images", "."]
    yield "a beam of a billion", ["caption", "huge.png", "--model", ".", "--beam", str(10**9)]


def _png_header(side: int) -> bytes:
    chunks = (b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0), b"IDAT", b"IEND")
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def run_capped(folder: Path, arguments: list[str]) -> subprocess.CompletedProcess[str]:
    # NumPy and glibc would reserve address space for each of the machine's cores.
    modest = {"OMP_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
    return subprocess.run(
        [sys.executable, "-m", "rlcap", *arguments],
        cwd=folder,
        env=os.environ | modest | {"PYTHONPATH": str(PROJECT / "lib")},
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY)),
    )


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        for what, arguments in oversized(Path(name)):
            start = time.perf_counter()
            message = " ".join(run_capped(Path(name), arguments).stderr.split())
            print(f"{time.perf_counter() - start:4.1f} s  {what:36} {message}")
