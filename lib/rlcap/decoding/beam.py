"""The beam search, for all photos of a batch at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from rlcap.data.features import Features
from rlcap.decoding.ensemble import Ensemble
from rlcap.models.actions import Choice, Mode, mode_at
from rlcap.models.policy import Policy
from rlcap.text.vocabulary import BOS, EOS, PAD


class Guide(Protocol):
    """Scores next words in place of the policy's log-probability. It starts with a row a photo."""

    def propose(self, log_probs: Tensor) -> tuple[Tensor, Tensor]:
        """What each candidate adds to its beam's score, and the candidates, (rows, candidates).

        The gains may differ by trial, and are then (trials, rows, candidates).
        """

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
    return beam_searches(policy, features, [beam], max_length, guide)[0]


@torch.no_grad()
def beam_searches(
    policy: Policy | Ensemble,
    features: Features,
    widths: Sequence[int],
    max_length: int,
    guide: Guide | None = None,
    gates: Mode = Choice.GREEDY,
) -> list[Beams]:
    """A trial for each of `widths`, side by side. The networks see each distinct prefix once.

    `gates` has a row for each photo, which all its beams follow.
    """
    photos, trials, beam = len(features), len(widths), max(widths)
    device, searches = features.pooled.device, trials * photos  # each trial has one for each photo
    search, places = torch.arange(searches, device=device), torch.arange(beam, device=device)
    result = Beams(
        search.new_full((searches, beam, max_length), PAD),
        features.pooled.new_full((searches, beam), -torch.inf),
    )
    width = search.new_tensor(widths).repeat_interleave(photos)  # places not yet retired
    # Live beam i is in place `place[i]` of search `search[i]`. Its prefix is the state's `row[i]`.
    place, row, score = torch.zeros_like(search), search % photos, result.scores.new_zeros(searches)
    tokens, word = search.new_empty(photos, 0), search.new_full((photos,), BOS)  # of each row
    state = policy.start(policy.encode(features), search[:photos])

    for t in range(max_length):
        distinct, which = word.unique(return_inverse=True)  # many beams end in the same word
        word_term = policy.embed(distinct).index_select(0, which)
        step, state = policy.advance(state, word_term, mode_at(gates, state.photo, t))
        log_probs = policy.log_probs(step.hidden)
        vocabulary_size = log_probs.size(1)
        if guide is None:
            gain, candidates = log_probs.topk(min(beam, vocabulary_size))
        else:
            gain, candidates = guide.propose(log_probs)
        count = candidates.size(1)

        table = score.new_full((searches, beam, count), -torch.inf)
        table[search, place] = score[:, None] + gain.expand(trials, -1, -1)[search // photos, row]
        row_at = search.new_zeros(searches, beam)
        row_at[search, place] = row
        top, index = table.flatten(1).topk(beam)
        kept = (places < width[:, None]) & (top > -torch.inf)
        parents = row_at.gather(1, index // count)
        words = candidates[parents, index % count]

        ending = kept if t == max_length - 1 else kept & (words == EOS)
        search, place = ending.nonzero(as_tuple=True)
        retired = (width[:, None] - ending.cumsum(dim=1))[search, place]
        result.tokens[search, retired, :t] = tokens[parents[search, place]]
        result.tokens[search, retired, t] = words[search, place]
        result.scores[search, retired] = top[search, place]
        width -= ending.sum(dim=1)

        search, place = (kept & ~ending).nonzero(as_tuple=True)
        if len(search) == 0:
            break
        score = top[search, place]
        # Sorted, so a photo's rows stay together.
        longer, row = (parents * vocabulary_size + words)[search, place].unique(return_inverse=True)
        parent, word = longer // vocabulary_size, longer % vocabulary_size
        tokens = torch.cat([tokens.index_select(0, parent), word[:, None]], dim=1)
        state = policy.reorder(state, parent)
        if guide is not None:
            guide.follow(parent, word)
    each = zip(result.tokens.split(photos), result.scores.split(photos), widths, strict=True)
    return [Beams(tokens[:, :own], scores[:, :own]) for tokens, scores, own in each]
