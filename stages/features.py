"""Encode every photo with one entry of `features`."""

import sys
from pathlib import Path

import checkout  # noqa: F401
from rlcap.config import Encoder
from rlcap.data.images import PhotoFile
from rlcap.data.prepared import read_photo_files, read_required
from rlcap.distributed import relaunch
from rlcap.encoders.extract import extract_features
from rlcap.params import Params
from rlcap.private import keep_out_of_git
from rlcap.watch import watch_files

name = sys.argv[1]
settings = Params().get(f"features.{name}", Encoder)
keep_out_of_git(settings.source, *map(str, settings.config_files))
watch_files({name: settings.config_files})
relaunch()
prepared = Path("data/prepared")
photos = [PhotoFile(*row) for row in read_photo_files(prepared, Path("data/raw"))]
extract_features(settings, photos, Path(f"data/features/{name}.h5"), read_required(prepared))
