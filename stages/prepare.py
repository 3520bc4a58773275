"""Read the splits, tokenize the captions and build each corpus's vocabulary."""

from pathlib import Path

import checkout  # noqa: F401
from rlcap.config import Corpus
from rlcap.data.prepare import prepare_dataset
from rlcap.errors import clean_exit
from rlcap.params import Params

with clean_exit():
    corpora = Params().get("corpora", dict[str, Corpus])
    prepare_dataset(Path("data/raw"), corpora, Path("data/prepared"))
