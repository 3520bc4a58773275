"""Encode every photo with one entry of `features`."""

import sys
from pathlib import Path

import checkout  # noqa: F401
from rlcap.config import Encoder
from rlcap.data.images import PhotoFile
from rlcap.data.prepared import read_photo_files
from rlcap.distributed import relaunch
from rlcap.encoders.extract import extract_features
from rlcap.errors import clean_exit
from rlcap.params import Params

with clean_exit():
    name = sys.argv[1]
    settings = Params().get(f"features.{name}", Encoder)
    relaunch()
    photos = [PhotoFile(*row) for row in read_photo_files(Path("data/prepared"), Path("data/raw"))]
    extract_features(settings, photos, Path(f"data/features/{name}.h5"))
