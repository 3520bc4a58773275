"""The beam search, for all photos of a batch at once."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from rlcap.data.features import Features
from rlcap.decoding.ensemble import Ensemble
from rlcap.models.actions import Choice
from rlcap.models.policy import Policy
from rlcap.text.vocabulary import BOS, EOS, PAD


class Guide(Protocol):
    """Scores next words in place of the policy's log-probability. It starts with a row a photo."""

    def propose(self, log_probs: Tensor) -> tuple[Tensor, Tensor]:
        """What each candidate adds to its beam's score, and the candidates, (rows, candidates)."""

    def follow(self, rows: Tensor, words: Tensor) -> None:
        """The beams that go on: each is one of the previous `rows`, and one more word."""


@dataclass(frozen=True)
class Beams:
    tokens: Tensor  # (photos, beam, steps)
    scores: Tensor  # (photos, beam); -inf where there were fewer captions than beams

    @property
    def finished(self) -> Tensor:
        return (self.tokens == EOS).any(dim=2)

    def ranked(self, scores: Tensor | None = None) -> "Beams":
        """Each photo's finished captions from the highest of `scores` down, then its unfinished."""
        finished = self.finished
        scores = self.scores if scores is None else torch.where(finished, scores, self.scores)
        order = scores.argsort(dim=1, descending=True, stable=True)
        order = order.gather(1, (~finished).gather(1, order).byte().argsort(dim=1, stable=True))
        return Beams(self.tokens.take_along_dim(order[:, :, None], dim=1), scores.gather(1, order))


@torch.no_grad()
def beam_search(
    policy: Policy | Ensemble,
    features: Features,
    beam: int,
    max_length: int,
    guide: Guide | None = None,
) -> Beams:
    """Keep the best extensions by their summed score. A beam retires at EOS, and takes its place
    with it, so the search ends when `beam` captions have ended or at the length limit.

    There is no other early stop: a guide's steps can raise a score.
    """
    photos, device = len(features), features.pooled.device
    photo = torch.arange(photos, device=device)
    places = torch.arange(beam, device=device)
    result = Beams(
        photo.new_full((photos, beam, max_length), PAD),
        features.pooled.new_full((photos, beam), -torch.inf),
    )
    width = torch.full_like(photo, beam)  # places not yet retired
    # Only live beams are rows. Row i is in place `place[i]` of photo `photo[i]`.
    place, word = torch.zeros_like(photo), torch.full_like(photo, BOS)
    tokens, score = photo.new_empty(photos, 0), features.pooled.new_zeros(photos)
    state = policy.start(policy.encode(features), photo)

    for t in range(max_length):
        distinct, which = word.unique(return_inverse=True)  # many beams end in the same word
        word_term = policy.embed(distinct).index_select(0, which)
        step, state = policy.advance(state, word_term, Choice.GREEDY)
        log_probs = policy.log_probs(step.hidden)
        if guide is None:
            gain, candidates = log_probs.topk(min(beam, log_probs.size(1)))
        else:
            gain, candidates = guide.propose(log_probs)
        count = candidates.size(1)

        table = score.new_full((photos, beam, count), -torch.inf)
        table[photo, place] = score[:, None] + gain
        row_at = photo.new_zeros(photos, beam)
        row_at[photo, place] = torch.arange(len(photo), device=device)
        top, index = table.flatten(1).topk(beam)
        kept = (places < width[:, None]) & (top > -torch.inf)
        parents = row_at.gather(1, index // count)
        words = candidates[parents, index % count]
        extended = torch.cat([tokens[parents], words[:, :, None]], dim=2)

        ending = kept if t == max_length - 1 else kept & (words == EOS)
        photo, place = ending.nonzero(as_tuple=True)
        retired = (width[:, None] - ending.cumsum(dim=1))[photo, place]
        result.tokens[photo, retired, : t + 1] = extended[photo, place]
        result.scores[photo, retired] = top[photo, place]
        width -= ending.sum(dim=1)

        photo, place = (kept & ~ending).nonzero(as_tuple=True)
        if len(photo) == 0:
            break
        parent, word, tokens, score = (x[photo, place] for x in (parents, words, extended, top))
        state = policy.reorder(state, parent)
        if guide is not None:
            guide.follow(parent, word)
    return result
