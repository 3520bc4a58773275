"""What download and prepare share of the file that one writes and the other reads."""

from pathlib import Path

from rlcap.files import file_digest, value_digest
from rlcap.ingest.captions.folders import caption_files
from rlcap.ingest.layouts import find_split_lists

MANIFEST = "manifest.json"
MANIFEST_FORMAT = 1


def captions_digest(source: Path, root: Path | None = None) -> str:
    """With the lists of splits that lie among the photos under `root`."""
    named = {str(path.relative_to(source)): path for path in caption_files(source)}
    named |= find_split_lists(root) if root else {}
    return value_digest([(name, file_digest(path)) for name, path in named.items()])
