"""Read the splits, tokenize the captions and build each corpus's vocabulary."""

from pathlib import Path

import checkout  # noqa: F401
from rlcap.config import Corpus
from rlcap.data.prepare import prepare_dataset
from rlcap.params import Params

corpora = Params().get("corpora", dict[str, Corpus])
prepare_dataset(Path("data/raw"), corpora, Path("data/prepared"))
