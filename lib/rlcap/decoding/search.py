"""From features to captions, by the decoder that the settings name."""

from dataclasses import dataclass

import torch
from torch import Tensor
from tqdm import tqdm

from rlcap.data.batches import Dataset
from rlcap.data.features import Features
from rlcap.decoding.beam import Beams, Guide, beam_search
from rlcap.decoding.consensus import Samples, agreement
from rlcap.decoding.ensemble import Ensemble
from rlcap.decoding.lookahead import ConstantValue, Lookahead
from rlcap.decoding.sampling import Sampler
from rlcap.models.embedding import Embedding
from rlcap.models.hidden_value import HiddenValue
from rlcap.models.linear import stepping
from rlcap.models.policy import Policy
from rlcap.models.value import ValueNetwork
from rlcap.ngrams.frequencies import Frequencies
from rlcap.runtime import distributed
from rlcap.runtime.device import is_host
from rlcap.settings.decoders import (
    MAX_SEED,
    ConsensusDecoder,
    ConstantDecoder,
    Decoder,
    LookaheadDecoder,
    NucleusDecoder,
    RerankDecoder,
)
from rlcap.text.vocabulary import PAD

ROWS_ON_A_CPU, ROWS_ON_A_GPU = 500, 2000  # photos times beams, at once


@dataclass(frozen=True)
class Search:
    """A decoder with the networks that it consults, which must be in evaluation mode."""

    settings: Decoder
    max_length: int
    policy: Policy | Ensemble
    critic: ValueNetwork | HiddenValue | None = None
    embedding: Embedding | None = None
    constant: float = 0.0  # stands for every value in the method of that name
    frequencies: Frequencies | None = None  # of the training captions, for consensus

    def __call__(self, features: Features) -> Tensor:
        """The tokens of each photo's caption, (photos, max_length)."""
        return self.ranked(features).tokens[:, 0]

    @torch.no_grad()
    def ranked(self, features: Features) -> Beams:
        """All the beams, each photo's caption first."""
        settings = self.settings
        if isinstance(settings, ConsensusDecoder):
            return self._by_consensus(features, settings)
        beams = self._search(features, settings.beam, self._guide(features))
        if isinstance(settings, RerankDecoder):
            assert self.embedding is not None
            return beams.ranked(embedding_scores(self.embedding, features, beams))
        return length_normalised(beams, getattr(settings, "length_penalty", 0.0)).ranked()

    def _search(self, features: Features, beam: int, guide: Guide | None) -> Beams:
        with stepping(self.policy, self.critic):
            return beam_search(self.policy, features, beam, self.max_length, guide)

    def _guide(self, features: Features) -> Guide | None:
        settings = self.settings
        if isinstance(settings, ConstantDecoder):
            return ConstantValue(self.constant, settings.policy_weight, settings.shortlist)
        if isinstance(settings, NucleusDecoder):
            return Sampler.of(features, settings, self.max_length)
        return self.lookahead(features)

    def _by_consensus(self, features: Features, own: ConsensusDecoder) -> Beams:
        def draw(settings: ConsensusDecoder) -> Samples:
            sampler = Sampler.of(features, settings, self.max_length)
            tokens = self._search(features, settings.beam, sampler).tokens
            return Samples(tokens, sampler.times_drawn(tokens))

        # Voters stand in for the references, so they come from the policy as it is.
        seed = (own.seed + 1) % MAX_SEED
        voters = draw(ConsensusDecoder(beam=own.voters, seed=seed)) if own.voters else None
        candidates = draw(own)
        assert self.frequencies is not None
        scores = agreement(candidates, voters, self.frequencies)
        return Beams(candidates.tokens, scores.to(features.pooled)).ranked()

    def lookahead(self, features: Features) -> Lookahead | None:
        """None for a decoder that asks no critic."""
        if self.critic is None or not isinstance(settings := self.settings, LookaheadDecoder):
            return None
        critic = self.critic.of(self.policy)
        return Lookahead(critic, features, settings.policy_weight, settings.shortlist)

    def photos_at_once(self, device: torch.device) -> int:
        rows = ROWS_ON_A_CPU if is_host(device) else ROWS_ON_A_GPU
        return max(1, rows // max(self.settings.beam, getattr(self.settings, "voters", 0)))

    def over(self, dataset: Dataset) -> Tensor:
        """The same for every photo of `dataset`, on the CPU. Processes share the work."""
        parts = distributed.own_slice(dataset.in_order(self.photos_at_once(dataset.device)))
        hidden = None if distributed.is_first() else True
        progress = tqdm(parts, desc="decoding", unit="batch", leave=False, disable=hidden)
        own = [self(dataset.features(part)).cpu() for part in progress]
        return torch.cat([tokens for process in distributed.gather(own) for tokens in process])


def length_normalised(beams: Beams, exponent: float) -> Beams:
    """Each score divided by a power of its caption's length, EOS included."""
    lengths = (beams.tokens != PAD).sum(dim=2).clamp(min=1).to(beams.scores)
    return Beams(beams.tokens, beams.scores / lengths**exponent)


def embedding_scores(embedding: Embedding, features: Features, beams: Beams) -> Tensor:
    """SL-Embed of Ren et al.: Eq. 7 for each finished beam, (photos, beam)."""
    photo, place = beams.finished.nonzero(as_tuple=True)
    scores = torch.zeros_like(beams.scores)
    if len(photo) > 0:
        scores[photo, place] = embedding.similarity(features, photo, beams.tokens[photo, place])
    return scores
