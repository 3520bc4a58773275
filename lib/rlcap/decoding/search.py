"""From features to captions, by the decoder that the settings name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from rlcap.data.batches import Dataset
from rlcap.data.features import Features
from rlcap.decoding.beam import Beams, Guide, beam_searches
from rlcap.decoding.consensus import Samples, agreement
from rlcap.decoding.ensemble import Ensemble
from rlcap.decoding.lookahead import Advantage, ConstantValue, Lookahead, Shares
from rlcap.decoding.sampling import Sampler
from rlcap.models.actions import Choice, Mode
from rlcap.models.embedding import Embedding
from rlcap.models.hidden_value import HiddenValue
from rlcap.models.linear import stepping
from rlcap.models.policy import Policy
from rlcap.models.product_value import ProductValue
from rlcap.models.value import ValueNetwork
from rlcap.ngrams.frequencies import Frequencies
from rlcap.runtime import distributed
from rlcap.runtime.device import is_host
from rlcap.settings.decoders import (
    MAX_SEED,
    AdvantageDecoder,
    BeamDecoder,
    ConsensusDecoder,
    ConstantDecoder,
    Decoder,
    LooksAhead,
    NucleusDecoder,
    RerankDecoder,
    RescoreDecoder,
)
from rlcap.text.subwords import Subwords
from rlcap.text.vocabulary import EOS, PAD

FEW_ROWS, MANY_ROWS = 500, 2000  # photos times beams, at once
SHARING = 3  # about this many beams of a sweep's trials have the same prefix, and so one row


@dataclass(frozen=True)
class Search:
    """A decoder with the networks that it consults, which must be in evaluation mode."""

    settings: Decoder
    max_length: int
    policy: Policy | Ensemble
    critic: ValueNetwork | HiddenValue | ProductValue | None = None
    embedding: Embedding | None = None
    constant: float = 0.0  # stands for every value in the method of that name
    frequencies: Frequencies | None = None  # of the training captions, for consensus
    subwords: Subwords | None = None  # if the policy's tokens are no words
    gates: Mode = Choice.GREEDY  # any other has a row for each photo of the next call

    def __call__(self, features: Features) -> Tensor:
        """The tokens of each photo's caption, (photos, max_length)."""
        return self.ranked(features).tokens[:, 0]

    def ranked(self, features: Features) -> Beams:
        """All the beams, each photo's caption first."""
        return self._ranked_by_each(features, [self.settings])[0]

    @torch.no_grad()
    def _ranked_by_each(self, features: Features, trials: Sequence[Decoder]) -> list[Beams]:
        if isinstance(first := trials[0], ConsensusDecoder):
            return [self._by_consensus(features, first)]
        found = self._search(features, trials, self._guide(features, trials))
        rewards = [None] * len(found)
        if self.embedding is not None:
            rewards = embedding_scores(self.embedding, features, found)
        return list(map(_ranked, found, trials, rewards))

    def _search(
        self, features: Features, trials: Sequence[Decoder], guide: Guide | None
    ) -> list[Beams]:
        widths, gates = [trial.beam for trial in trials], self.gates
        with stepping(self.policy, self.critic):
            return beam_searches(self.policy, features, widths, self.max_length, guide, gates)

    def _guide(self, features: Features, trials: Sequence[Decoder]) -> Guide | None:
        if isinstance(first := trials[0], NucleusDecoder):
            return Sampler.of(features, first, self.max_length)
        shares = [trial.shares for trial in trials if isinstance(trial, LooksAhead)]
        if isinstance(first, ConstantDecoder):
            return ConstantValue(self.constant, shares, first.shortlist)
        return self.lookahead(features, shares)

    def _by_consensus(self, features: Features, own: ConsensusDecoder) -> Beams:
        def draw(settings: ConsensusDecoder) -> Samples:
            sampler = Sampler.of(features, settings, self.max_length)
            tokens = self._search(features, [settings], sampler)[0].tokens
            return Samples(tokens, sampler.times_drawn(tokens))

        # Voters stand in for the references, so they come from the policy as it is.
        seed = (own.seed + 1) % MAX_SEED
        voters = draw(ConsensusDecoder(beam=own.voters, seed=seed)) if own.voters else None
        candidates = draw(own)
        assert self.frequencies is not None
        scores = agreement(candidates, voters, self.frequencies, self.subwords)
        return Beams(candidates.tokens, scores.to(features.pooled)).ranked()

    def lookahead(self, features: Features, shares: Shares = ()) -> Lookahead | None:
        """With its own shares, or those of several trials. None if the decoder asks no critic."""
        if self.critic is None or not isinstance(settings := self.settings, LooksAhead):
            return None
        kind = Advantage if isinstance(settings, AdvantageDecoder) else Lookahead
        critic = self.critic.of(self.policy)
        return kind(critic, features, shares or [settings.shares], settings.shortlist)

    def photos_at_once(self, device: torch.device, trials: Sequence[Decoder] = ()) -> int:
        # A sweep has more to keep track of at each step, and rows without regions are light.
        is_light = len(trials) > 1 and not self.policy.needs_regions
        rows = FEW_ROWS if is_host(device) and not is_light else MANY_ROWS
        widths = [max(each.beam, getattr(each, "voters", 0)) for each in trials or [self.settings]]
        return min(max(1, rows // max(*widths, sum(widths) // SHARING)), self.policy.most_photos)

    def over(self, dataset: Dataset) -> Tensor:
        """The same for every photo of `dataset`, on the CPU. Processes share the work."""
        return self._over(dataset, [self.settings])[0]

    def sweep(self, dataset: Dataset, trials: Sequence[Decoder]) -> Iterator[Tensor]:
        """`over`, under each of `trials`, which differ from its own settings only in what
        validation can choose. Their beams mostly agree, so they are searched for together."""
        if isinstance(self.settings, NucleusDecoder):  # a sampler steers one search
            for trial in trials:
                yield from self._over(dataset, [trial])
        elif trials:
            yield from self._over(dataset, trials)

    def _over(self, dataset: Dataset, trials: Sequence[Decoder]) -> Tensor:
        """(trials, photos, max_length)."""

        def captions(part: Tensor) -> Tensor:
            found = self._ranked_by_each(dataset.features(part), trials)
            return torch.stack([beams.tokens[:, 0] for beams in found]).cpu()

        parts = distributed.own_slice(dataset.in_order(self.photos_at_once(dataset.device, trials)))
        hidden = None if distributed.is_first() else True
        progress = tqdm(parts, desc="decoding", unit="batch", leave=False, disable=hidden)
        gathered = distributed.gather(list(map(captions, progress)))
        return torch.cat([tokens for process in gathered for tokens in process], dim=1)


def _ranked(beams: Beams, decoder: Decoder, reward: Tensor | None) -> Beams:
    """The order of the beams, once the search has ended."""
    if isinstance(decoder, RerankDecoder):  # SL-Embed of Ren et al.
        return beams.ranked(reward)
    if isinstance(decoder, RescoreDecoder) and reward is not None:
        beams = Beams(beams.tokens, beams.scores + decoder.reward_weight * reward)
    if isinstance(decoder, BeamDecoder):
        beams = length_normalised(with_bonus(beams, decoder.word_bonus), decoder.length_penalty)
    return beams.ranked()


def with_bonus(beams: Beams, bonus: float) -> Beams:
    """For each word. EOS is none."""
    words = ((beams.tokens != PAD) & (beams.tokens != EOS)).sum(dim=2).to(beams.scores)
    return Beams(beams.tokens, beams.scores + bonus * words)


def length_normalised(beams: Beams, exponent: float) -> Beams:
    """Each score divided by a power of its caption's length, EOS included."""
    lengths = (beams.tokens != PAD).sum(dim=2).clamp(min=1).to(beams.scores)
    return Beams(beams.tokens, beams.scores / lengths**exponent)


def embedding_scores(embedding: Embedding, features: Features, trials: list[Beams]) -> list[Any]:
    """Eq. 7 for each finished beam, (photos, beam), of each trial. Each caption is read once."""
    beams = Beams(
        *(torch.cat([getattr(t, k) for t in trials], dim=1) for k in ("tokens", "scores"))
    )
    photo, place = beams.finished.nonzero(as_tuple=True)
    scores = torch.zeros_like(beams.scores)
    if len(photo) > 0:
        captions, which = beams.tokens[photo, place].unique(dim=0, return_inverse=True)
        products = embedding.photos(features)[photo] * embedding.captions(captions)[which]
        scores[photo, place] = products.sum(dim=1)
    return list(scores.split([trial.scores.size(1) for trial in trials], dim=1))
