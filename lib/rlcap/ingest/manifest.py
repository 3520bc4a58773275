"""What download and prepare share of the file that one writes and the other reads."""

from pathlib import Path

from rlcap.files import file_digest, value_digest
from rlcap.ingest.captions.folders import caption_files

MANIFEST = "manifest.json"
MANIFEST_FORMAT = 1


def captions_digest(source: Path) -> str:
    files = caption_files(source)
    return value_digest([(str(path.relative_to(source)), file_digest(path)) for path in files])
