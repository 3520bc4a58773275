"""Read the splits, tokenize the captions and build each corpus's vocabulary."""

from pathlib import Path

import checkout  # noqa: F401
from rlcap.ingest.prepare.outputs import prepare_dataset
from rlcap.settings.data import Corpus, Data
from rlcap.settings.params import Params

params = Params()
corpora = params.get("corpora", dict[str, Corpus])
tokenizer = params.get("data", Data).tokenizer
prepare_dataset(Path("data/raw"), corpora, Path("data/prepared"), tokenizer)
