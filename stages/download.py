"""Download or generate the dataset, or list a local copy of it."""

from pathlib import Path

import checkout  # noqa: F401
from rlcap.config import Data
from rlcap.data.sources import fetch_dataset
from rlcap.errors import clean_exit
from rlcap.params import Params

with clean_exit():
    fetch_dataset(Params().get("data", Data), Path("data/raw"))
