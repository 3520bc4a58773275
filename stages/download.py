"""Download or generate the dataset, or list a local copy of it."""

from pathlib import Path

import checkout  # noqa: F401
from rlcap.config import Data
from rlcap.data.sources import dvc_could_miss_a_change, fetch_dataset
from rlcap.params import Params
from rlcap.private import keep_out_of_git
from rlcap.watch import always_list_files

data = Params().get("data", Data)
keep_out_of_git(data.root, data.captions)
manifest = fetch_dataset(data, Path("data/raw"))
always_list_files(dvc_could_miss_a_change(data, manifest["files"]))
