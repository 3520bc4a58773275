"""The twin's reward and training steps: dictionaries of n-grams, and Adam as it comes."""

import math
from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from rlcap.data.batches import Batch
from rlcap.settings.runs import Run, ScstRun
from rlcap.text.vocabulary import PAD
from twin import Twin

Ngram = tuple[int, ...]


def ngrams(caption: Sequence[int], order: int) -> Counter[Ngram]:
    return Counter(tuple(caption[i : i + order]) for i in range(len(caption) - order + 1))


class PlainCider:
    """CIDEr-D. Only the document frequencies are prepared."""

    def __init__(self, references: Sequence[Sequence[Sequence[int]]]) -> None:
        self.references = references
        self.frequency: Counter[Ngram] = Counter()
        for captions in references:
            self.frequency.update({g for c in captions for n in range(4) for g in ngrams(c, n + 1)})

    def __call__(self, tokens: Tensor, images: Tensor) -> Tensor:
        captions = [[token for token in row if token != PAD] for row in tokens.tolist()]
        scores = list(map(self._score, captions, images.tolist()))
        return torch.tensor(scores, dtype=torch.float64)

    def _vector(self, caption: Sequence[int], order: int) -> dict[Ngram, float]:
        return {
            ngram: count * math.log(len(self.references) / max(1, self.frequency[ngram]))
            for ngram, count in ngrams(caption, order).items()
        }

    def _score(self, caption: list[int], image: int) -> float:
        total, references = 0.0, self.references[image]
        for order in range(1, 5):
            own = self._vector(caption, order)
            for reference in references:
                other = self._vector(reference, order)
                dot = sum(min(w, other[g]) * other[g] for g, w in own.items() if g in other)
                norms = math.hypot(*own.values()) * math.hypot(*other.values())
                total += dot / (norms or 1) * math.exp(-((len(caption) - len(reference)) ** 2) / 72)
        return 10 * total / (4 * len(references))


class TwinTrainer:
    def __init__(self, twin: Twin, cider: PlainCider, run: Run, max_length: int) -> None:
        self.twin = twin
        self.cider = cider
        self.run = run
        self.max_length = max_length
        self.optimizer = torch.optim.Adam(twin.parameters(), run.lr)

    def cross_entropy(self, batch: Batch) -> Tensor:
        return self.twin.train().cross_entropy(batch.features, batch.photo, batch.tokens)

    def self_critical(self, batch: Batch, forced: Tensor | None = None) -> Tensor:
        photos = torch.arange(len(batch.features), device=batch.photo.device)
        assert isinstance(self.run, ScstRun)
        photo, steps = photos.repeat_interleave(self.run.samples), self.max_length
        with torch.no_grad():
            greedy, _ = self.twin.eval().write(batch.features, photos, steps)
        sample, log_prob = self.twin.train().write(batch.features, photo, steps, forced)
        baseline = self.cider(greedy, batch.index)[photo.cpu()]
        advantage = self.cider(sample, batch.index[photo.cpu()]) - baseline
        return -(advantage.to(log_prob) * log_prob).mean()

    def update(self, loss: Tensor) -> float:
        self.optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_value_(self.twin.parameters(), self.run.clip_value)
        self.optimizer.step()
        return loss.item()
