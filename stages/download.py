"""Download or generate the dataset, or list a local copy of it."""

from pathlib import Path

import checkout  # noqa: F401
from rlcap.ingest.download.sources import dvc_could_miss_a_change, fetch_dataset
from rlcap.settings.data import Data
from rlcap.settings.params import Params
from rlcap.watch import always_list_files

data = Params().get("data", Data)
manifest = fetch_dataset(data, Path("data/raw"))
always_list_files(dvc_could_miss_a_change(data, manifest["files"]))
