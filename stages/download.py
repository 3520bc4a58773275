"""Download or generate the dataset, or list a local copy of it."""

from pathlib import Path

import checkout  # noqa: F401
from rlcap.ingest.download.sources import fetch_dataset, must_list_files
from rlcap.settings.data import Data
from rlcap.settings.params import Params
from rlcap.watch import always_list_files

data = Params().get("data", Data)
manifest = fetch_dataset(data, Path("data/raw"))
always_list_files(must_list_files(data, manifest["files"]))
