"""The interface of a policy. The rollout, the beam search and the objectives know nothing else."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from rlcap.data.features import Features
from rlcap.models.actions import Choice, Mode, choose, mode_at
from rlcap.models.layers import PhotoNetwork
from rlcap.models.linear import Linear, Words, stepping
from rlcap.runtime.device import is_host
from rlcap.settings.networks import Network
from rlcap.text.vocabulary import BOS, PAD, UNK

VISUAL, SENTINEL = 0, 1  # the gate's actions


class Gate(NamedTuple):
    action: Tensor  # (rows,)
    log_prob: Tensor  # (rows,), of that action
    entropy: Tensor  # (rows,)


@dataclass(frozen=True)
class Step:
    hidden: Tensor  # (rows, what the output layer reads)
    gate: Gate | None = None
    attention: Tensor | None = None  # (rows, regions)


@dataclass(frozen=True)
class State:
    """Opaque to callers. A row is one caption in the making; rows share their photo's context."""

    context: Any
    photo: Tensor  # (rows,)
    memory: tuple[Tensor, ...]  # each (rows, ...)


class Policy(PhotoNetwork, ABC):
    output_parts = 1  # vectors of the hidden size in a step's output

    def __init__(self, settings: Network, feature_size: int, vocabulary_size: int) -> None:
        super().__init__(settings, feature_size, vocabulary_size)
        self.words = Words(vocabulary_size, settings.word_size)
        self.output = Linear(self.output_parts * settings.hidden_size, vocabulary_size)
        banned = torch.zeros(2, vocabulary_size)  # row 0 for acting, row 1 for reference words
        banned[:, [PAD, BOS]] = -torch.inf
        banned[0, UNK] = -torch.inf
        self.banned: Tensor
        self.register_buffer("banned", banned, persistent=False)

    @abstractmethod
    def encode(self, features: Features) -> Any:
        """The context: all that depends on the photos alone, computed once for each."""

    @abstractmethod
    def start(self, context: Any, photo: Tensor) -> State:
        """A row for each entry of `photo`, an index into the context, waiting for BOS."""

    @abstractmethod
    def embed(self, words: Tensor) -> Tensor:
        """All that depends on the input word alone."""

    @abstractmethod
    def advance(self, state: State, word_term: Tensor, gate: Mode) -> tuple[Step, State]:
        """One step, given the result of `embed`."""

    def agent_parameters(self) -> tuple[list[nn.Parameter], list[nn.Parameter]]:
        """The parameters of the agent that works the gate, and of the one that picks words."""
        return [], list(self.parameters())

    def step(self, state: State, words: Tensor, gate: Mode) -> tuple[Step, State]:
        return self.advance(state, self.embed(words), gate)

    def reorder(self, state: State, rows: Tensor | slice) -> State:
        """Keep, repeat or drop rows."""
        return State(state.context, state.photo[rows], tuple(part[rows] for part in state.memory))

    def log_probs(
        self, hidden: Tensor, reference: bool | Tensor = False, temperature: float = 1.0
    ) -> Tensor:
        """The next token's distribution: Ren et al., Eq. 4; Huang et al., Eq. 8.

        The policy acts with words and EOS alone. Only a `reference`, for all rows or for those
        marked, may also hold UNK.
        """
        banned = self.banned[reference.long() if isinstance(reference, Tensor) else int(reference)]
        logits = self.output(self.dropout(hidden)).add_(banned)
        return (logits if temperature == 1 else logits.div_(temperature)).log_softmax(dim=1)

    def teach(
        self, context: Any, photo: Tensor, tokens: Tensor, gate: Mode, sampling: float = 0.0
    ) -> Step:
        """Teacher forcing: the step before each real token, in the order of `tokens != PAD`.

        `sampling` is the chance that an input is the policy's own word (scheduled sampling).
        """
        # With the longest captions first, the rows that still run are always the leading ones.
        order = (tokens != PAD).sum(dim=1).argsort(descending=True, stable=True)
        real = (tokens[order] != PAD).T  # (steps, captions)
        time, rank = real.nonzero(as_tuple=True)
        inputs = torch.where(time == 0, BOS, tokens[order[rank], time - 1])
        counts = [count for count in real.sum(dim=1).tolist() if count]

        state = self.start(context, photo[order])
        steps: list[Step] = []
        with stepping(self):
            for t, word_term in enumerate(self.embed(inputs).split(counts)):
                rows = len(word_term)
                if rows < len(state.photo):
                    state = self.reorder(state, slice(rows))
                if sampling > 0 and steps:
                    word_term = self._feed_back(word_term, steps[-1].hidden[:rows], sampling)
                step, state = self.advance(state, word_term, mode_at(gate, order[:rows], t))
                steps.append(step)

        back = (order[rank] * tokens.size(1) + time).argsort()
        hidden = torch.cat([step.hidden for step in steps])[back]
        gates = [step.gate for step in steps if step.gate is not None]
        if not gates:
            return Step(hidden)
        return Step(hidden, Gate(*(torch.cat(parts)[back] for parts in zip(*gates, strict=True))))

    def _feed_back(self, word_term: Tensor, previous: Tensor, sampling: float) -> Tensor:
        own = torch.rand(len(word_term), device=previous.device) < sampling
        rows = own.nonzero().squeeze(1) if is_host(own.device) else slice(None)
        with torch.no_grad():
            words = choose(self.log_probs(previous[rows]), Choice.SAMPLE)
        if isinstance(rows, slice):
            return torch.where(own[:, None], self.embed(words), word_term)
        return word_term.index_copy(0, rows, self.embed(words))
