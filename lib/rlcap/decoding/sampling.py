"""Nucleus sampling, as a guide for the beam search: each distinct sample is one beam."""

import zlib

import torch
from torch import Tensor

from rlcap.data.features import Features
from rlcap.settings.decoders import ConsensusDecoder, NucleusDecoder
from rlcap.text.vocabulary import EOS, PAD


def nucleus(log_probs: Tensor, temperature: float, top_p: float) -> Tensor:
    """The chances of the fewest likeliest words that reach `top_p` together. The rest get 0."""
    probs = (log_probs / temperature).softmax(dim=1)
    if top_p == 1:
        return probs
    falling = probs.sort(dim=1, descending=True).values
    last = (falling.cumsum(dim=1)[:, :-1] < top_p).sum(dim=1, keepdim=True)
    return probs.masked_fill_(probs < falling.gather(1, last), 0)


def draw_numbers(features: Features, settings: NucleusDecoder, steps: int) -> Tensor:
    """Uniform numbers, (photos, samples, steps), that do not depend on the rest of the batch.

    Consensus wants to cover the distribution, and to repeat itself on another machine. So all
    photos get the same numbers, and at each step one falls in each of `samples` equal parts.
    """

    def uniform(seed: int, *shape: int) -> Tensor:
        generator = torch.Generator().manual_seed(seed)
        return torch.rand(*shape, settings.beam, steps, generator=generator, dtype=torch.float64)

    if isinstance(settings, ConsensusDecoder):
        order, within = uniform(settings.seed, 2)
        return ((order.argsort(dim=0) + within) / settings.beam).expand(len(features), -1, -1)
    photos = features.pooled.cpu().numpy()
    return torch.stack([uniform(zlib.crc32(photo.tobytes(), settings.seed)) for photo in photos])


class Sampler:
    """Proposes just the words that were drawn. Samples share a row for as long as they agree."""

    def __init__(self, numbers: Tensor, temperature: float, top_p: float) -> None:
        self.numbers, self.temperature, self.top_p = numbers.flatten(0, 1), temperature, top_p
        self.tokens = torch.full_like(numbers, PAD, dtype=torch.long)  # (photos, samples, steps)
        self.running = torch.arange(len(self.numbers), device=numbers.device)  # of all samples
        self.row = self.running // numbers.size(1)  # where each of those is
        self.step, self.vocabulary_size = 0, 0
        self.drawn = self.row[:0]  # each running sample's latest row and word, as one number

    @classmethod
    def of(cls, features: Features, settings: NucleusDecoder, steps: int) -> "Sampler":
        numbers = draw_numbers(features, settings, steps).to(features.pooled.device)
        return cls(numbers, settings.temperature, settings.top_p)

    def propose(self, log_probs: Tensor) -> tuple[Tensor, Tensor]:
        rows, self.vocabulary_size = log_probs.shape
        # With each row's cumulative chances raised by its number, one search serves all samples.
        rising = nucleus(log_probs, self.temperature, self.top_p).cumsum(dim=1, dtype=torch.float64)
        rising.div_(rising[:, -1:].clone()).add_(torch.arange(rows, device=rising.device)[:, None])
        wanted = self.row + self.numbers[self.running, self.step].clamp(max=1 - 1e-9)
        self.drawn = torch.searchsorted(rising.flatten(), wanted, right=True)
        self.tokens.flatten(0, 1)[self.running, self.step] = self.drawn % self.vocabulary_size

        distinct = self.drawn.unique()
        row, word = distinct // self.vocabulary_size, distinct % self.vocabulary_size
        place = torch.arange(len(row), device=row.device) - torch.searchsorted(row, row)
        candidates = row.new_full((rows, int(place.max()) + 1), PAD).index_put((row, place), word)
        return log_probs.gather(1, candidates), candidates  # PAD's is -inf, so it is never taken

    def follow(self, rows: Tensor, words: Tensor) -> None:
        going_on = self.drawn % self.vocabulary_size != EOS
        keys, order = (rows * self.vocabulary_size + words).sort()
        self.row = order[torch.searchsorted(keys, self.drawn[going_on])]
        self.running = self.running[going_on]
        self.step += 1

    def times_drawn(self, tokens: Tensor) -> Tensor:
        """Of each caption in `tokens`, (photos, beam, steps)."""
        return (tokens[:, :, None] == self.tokens[:, None]).all(dim=3).sum(dim=2)
