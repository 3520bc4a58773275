"""The rollout: let a policy write captions, and keep the log-probability of what it did."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from rlcap.models.actions import Choice, Mode, choose, mode_at, pick
from rlcap.models.linear import stepping
from rlcap.models.policy import Gate, Policy
from rlcap.runtime.device import is_host
from rlcap.text.vocabulary import BOS, EOS, PAD


@dataclass(frozen=True)
class Rollout:
    """Every tensor is (captions, steps), and zero after a caption's end."""

    tokens: Tensor  # EOS included, unless the length limit cut the caption off
    word_log_prob: Tensor
    gate: Gate | None

    @property
    def mask(self) -> Tensor:
        return self.tokens != PAD


def rollout(
    policy: Policy,
    context: Any,
    photo: Tensor,
    max_length: int,
    words: Mode = Choice.SAMPLE,
    gates: Mode = Choice.SAMPLE,
    prefix: Tensor | None = None,
    temperature: float = 1.0,
) -> Rollout:
    """Write one caption for each entry of `photo`.

    On a CPU a finished caption costs nothing more. On a GPU, asking which have finished would make
    the host wait, so all rows take all steps and what follows EOS is erased.

    A caption starts with its row of `prefix`, reference words up to the first PAD, which are
    scored as cross entropy scores them. The log-probabilities come from the very pass that drew
    the actions, so they agree with it on every dropout mask, and on the words' `temperature`.
    """
    state = policy.start(context, photo)
    rows = torch.arange(len(photo), device=photo.device)
    word = torch.full_like(rows, BOS)
    history: list[tuple[Tensor, ...]] = []
    # Greedy words are given, as far as any estimator is concerned: spare their graph.
    differentiate = torch.is_grad_enabled() and words is not Choice.GREEDY

    with stepping(policy):
        for t in range(max_length):
            step, state = policy.step(state, word, mode_at(gates, rows, t))
            given = prefix[rows, t] if prefix is not None and t < prefix.size(1) else None
            with torch.set_grad_enabled(differentiate):
                reference = False if given is None else given != PAD
                log_probs = policy.log_probs(step.hidden, reference, temperature)
            word = choose(log_probs, mode_at(words, rows, t))
            if given is not None:
                word = torch.where(given != PAD, given, word)
            time = torch.full_like(rows, t)
            history.append((rows, time, word, pick(log_probs, word), *(step.gate or ())))

            if is_host(photo.device):
                running = (word != EOS).nonzero().squeeze(1)
                if len(running) == 0:
                    break
                if len(running) < len(rows):
                    rows, word, state = rows[running], word[running], policy.reorder(state, running)

    row, time, *columns = (torch.cat(column) for column in zip(*history, strict=True))
    tables = [c.new_zeros(len(photo), len(history)).index_put((row, time), c) for c in columns]
    ends = (tables[0] == EOS).long()
    ended = ends.cumsum(dim=1) > ends
    tokens, log_prob, *gate = (table.masked_fill(ended, 0) for table in tables)
    return Rollout(tokens, log_prob, Gate(*gate) if gate else None)
