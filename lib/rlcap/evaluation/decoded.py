"""One seed of a variant, under any decoder. A sweep that is interrupted keeps what it decoded."""

from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from rlcap.config import NONE, Decoder, Seeds, Variant
from rlcap.data.batches import Dataset
from rlcap.data.prepared import Prepared
from rlcap.data.splits import check_whole
from rlcap.data.store import FeatureStore
from rlcap.data.vocabulary import EOS, PAD
from rlcap.decoding.decode import Search
from rlcap.decoding.ensemble import Ensemble
from rlcap.decoding.tuning import KnownScores
from rlcap.errors import UserError
from rlcap.files import file_digest, read_json, value_digest, write_json
from rlcap.metrics.cider import CiderD
from rlcap.metrics.frequencies import Frequencies
from rlcap.models.model import FREQUENCIES, TUNING, load_model, seed_folder, stored_files
from rlcap.provenance import TORCH_LIBRARIES, arithmetic
from rlcap.scratch import code_digest, scratch_folder

CODE = code_digest(__name__)
PHOTOS_AT_ONCE = 250


class Decoded:
    def __init__(
        self,
        variant: Variant,
        seeds: Seeds,
        seed: int,
        data: Prepared,
        store: FeatureStore,
        device: torch.device,
    ) -> None:
        self.data, self.store, self.device = data, store, device
        folders = {path: seed_folder(Path(path), seeds, seed) for path in variant.models}
        models = {path: load_model(folder, self.device) for path, folder in folders.items()}
        self.model = models[variant.run]
        for model in models.values():
            model.check_fits(self.model.vocabulary, store.encoder, store.path)
        slots = {"critic": variant.critic, "embedding": variant.embedding}
        self.networks = {
            role: models[path].get(role) for role, path in slots.items() if path != NONE
        }
        members = [models[path].get("policy") for path in variant.policies]
        self.policy: Any = Ensemble(members) if len(members) > 1 else members[0]
        files = [path for folder in folders.values() for path in stored_files(folder)]
        made_of = [variant.policies, slots, store.fingerprint, *map(file_digest, files)]
        self.key = value_digest([made_of, CODE, arithmetic(device, TORCH_LIBRARIES)])
        self._is_alone = len(folders) == len(members) == 1
        self._datasets: dict[str, Dataset] = {}
        self._tokens: dict[Path, Tensor] = {}  # by the file that keeps them

    def dataset(self, split: str) -> Dataset:
        if split not in self._datasets:
            examples, model = self.data.examples([split]), self.model
            listed = {str(example.id): split for example in examples}
            check_whole(listed, set(self.store.ids), self.data.whole_splits, self.store.path)
            regions = self.policy.needs_regions
            made = Dataset(
                examples, self.store, model.vocabulary, model.max_length, regions, self.device
            )
            if len(made) == 0:
                raise UserError(f"{self.store.path}: holds no photo of the {split} split")
            self._datasets[split] = made
        return self._datasets[split]

    def search(self, decoder: Decoder) -> Search:
        constant = self.mean_value if decoder.method == "constant" else 0.0
        length = self.model.max_length
        frequencies = self._frequencies if decoder.method == "consensus" else None
        parts = {"constant": constant, "frequencies": frequencies, **self.networks}
        return Search(decoder, length, self.policy, **parts)

    def tokens(self, decoder: Decoder, split: str) -> Tensor:
        dataset = self.dataset(split)
        constant = self.mean_value if decoder.method == "constant" else None
        name = value_digest([self.key, asdict(decoder), constant, dataset.rows])
        path = scratch_folder("decoding") / f"{name}.json"
        if path not in self._tokens:
            try:
                self._tokens[path] = torch.tensor(read_json(path))
            except FileNotFoundError:
                self._tokens[path] = self.search(decoder).over(dataset)
                write_json(path, self._tokens[path].tolist(), indent=None)
        return self._tokens[path]

    @property
    def kept_files(self) -> list[Path]:
        return list(self._tokens)

    def validate(self, decoder: Decoder) -> float:
        """CIDEr on the validation split."""
        if self._is_alone and decoder in self._known.scores:  # from the end of its training
            return self._known.scores[decoder]
        tokens = self.tokens(decoder, "val")
        words = tokens.masked_fill(tokens == EOS, PAD)
        return float(self._cider(words, torch.arange(len(words))).mean())

    @cached_property
    def _frequencies(self) -> Frequencies:
        return Frequencies.load(self.model.folder / FREQUENCIES)

    @cached_property
    def _known(self) -> KnownScores:
        return KnownScores(self.model.folder / TUNING, self.dataset("val"))

    @cached_property
    def _cider(self) -> CiderD:
        return CiderD(self.dataset("val").references(eos=False), torch.device("cpu"))

    @cached_property
    @torch.no_grad()
    def mean_value(self) -> float:
        """Over the states that follow each token of the validation photos' greedy captions."""
        dataset, greedy = self.dataset("val"), self.tokens(Decoder(), "val")
        critic, values = self.networks["critic"].of(self.policy), []
        for index in dataset.in_order(PHOTOS_AT_ONCE):
            tokens = greedy[index].to(self.device)
            photo = torch.arange(len(index), device=self.device)
            states = functional.pad(tokens != PAD, (1, 0))
            values.append(critic.values(dataset.features(index), photo, tokens, states)[states])
        return torch.cat(values).mean().item()
