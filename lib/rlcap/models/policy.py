"""The interface of a policy. The rollout, the beam search and the objectives know nothing else."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from rlcap.data.features import Features
from rlcap.models.actions import Choice, Leaning, Mode, choose, lean, mode_at, pick
from rlcap.models.layers import PhotoNetwork
from rlcap.models.linear import Linear, Words, stepping
from rlcap.runtime.device import is_host
from rlcap.settings.networks import Network
from rlcap.text.vocabulary import BOS, PAD, UNK

VISUAL, SENTINEL = 0, 1  # the gate's actions
ALL = slice(None)  # rows


class Gate(NamedTuple):
    """What follows from the logits is left until it is asked for, for all time steps at once."""

    action: Tensor  # (rows,)
    logits: Tensor  # (rows, 2)

    @property
    def log_prob(self) -> Tensor:
        """Of the action."""
        return pick(self.logits.log_softmax(dim=-1), self.action)

    @property
    def entropy(self) -> Tensor:
        log_beta = self.logits.log_softmax(dim=-1)
        return -(log_beta.exp() * log_beta).sum(dim=-1)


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
    # True if all its noise is from `read` and `self.dropout`, on tensors that start with the photos
    # or the rows. Its greedy captions can then be written in one rollout with its samples.
    drops_by_row = False
    most_photos = 10**9  # to decode at once; lower where a photo's context is large

    def __init__(self, settings: Network, feature_size: int, vocabulary_size: int) -> None:
        super().__init__(settings, feature_size, vocabulary_size)
        self._make_token_layers()
        banned = torch.zeros(2, vocabulary_size)  # row 0 for acting, row 1 for reference words
        banned[:, [PAD, BOS]] = -torch.inf
        banned[0, UNK] = -torch.inf
        self.banned: Tensor
        self.register_buffer("banned", banned, persistent=False)

    def _make_token_layers(self) -> None:
        self.words = Words(self.vocabulary_size, self.settings.word_size)
        self.output = Linear(self.output_parts * self.settings.hidden_size, self.vocabulary_size)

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
        """The next token's distribution: Ren et al., Eq. 4; Huang et al., Eq. 8."""
        return self.acting(self.output(self.dropout(hidden)), reference, temperature).log_softmax(1)

    def acting(self, logits: Tensor, reference: bool | Tensor, temperature: float) -> Tensor:
        """The policy acts with words and EOS alone. Only a `reference`, for all rows or for those
        marked, may also hold UNK. This bans the rest in `logits` itself."""
        row = reference.long() if isinstance(reference, Tensor) else int(reference)
        logits.add_(self.banned[row])
        return logits if temperature == 1 else logits / temperature

    def teach(
        self, context: Any, photo: Tensor, tokens: Tensor, gate: Mode, sampling: float = 0.0
    ) -> Step:
        """Teacher forcing: the step before each real token, in the order of `tokens != PAD`.

        `sampling` is the chance that an input is the policy's own word (scheduled sampling).
        Off the host every token must be real, which `Places.fill` sees to.
        """
        if not is_host(tokens.device):
            return self._teach_all(context, photo, tokens, gate, sampling)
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
        return _joined(steps, lambda parts: torch.cat(parts).index_select(0, back))

    def _teach_all(
        self, context: Any, photo: Tensor, tokens: Tensor, gate: Mode, sampling: float
    ) -> Step:
        inputs = functional.pad(tokens.T[:-1], (0, 0, 1, 0), value=BOS)  # (steps, captions)
        gates = Leaning(self.banned.new_zeros(*tokens.shape, 2))
        lean(gates.bias, gate)
        state = self.start(context, photo)
        steps: list[Step] = []
        with stepping(self), self.dropout.stocked(len(inputs) if sampling > 0 else 0):
            if sampling > 0:
                own = torch.rand(inputs.shape, device=inputs.device) < sampling
                words = self.leaning(Choice.SAMPLE, *tokens.shape)
            else:
                word_terms = self.embed(inputs.flatten()).split(len(tokens))
            for t, word in enumerate(inputs):
                if sampling > 0 and steps:
                    with torch.no_grad():
                        logits = self.output(self.dropout(steps[-1].hidden))
                    word = choose(logits, mode_at(words, ALL, t)).where(own[t], word)
                word_term = self.embed(word) if sampling > 0 else word_terms[t]
                step, state = self.advance(state, word_term, mode_at(gates, ALL, t))
                steps.append(step)
        return _joined(steps, lambda parts: torch.stack(parts, dim=1).flatten(0, 1))

    def leaning(
        self, mode: Mode, rows: int, steps: int, temperature: float = 1.0, greedy: int = 0
    ) -> Leaning:
        """For the output layer's logits: `rows` that act by `mode`, but for the last `greedy`."""
        bias = self.banned.new_zeros(rows, steps, self.vocabulary_size)
        lean(bias[: rows - greedy], mode)
        return Leaning(torch.add(self.banned[0], bias, alpha=temperature, out=bias))

    def _feed_back(self, word_term: Tensor, previous: Tensor, sampling: float) -> Tensor:
        rows = (torch.rand(len(word_term)) < sampling).nonzero().squeeze(1)
        with torch.no_grad():
            words = choose(self.log_probs(previous[rows]), Choice.SAMPLE)
        return word_term.index_copy(0, rows, self.embed(words))


def _joined(steps: Sequence[Step], join: Callable[[list[Tensor]], Tensor]) -> Step:
    gates = [step.gate for step in steps if step.gate is not None]
    gate = Gate(*(join(list(parts)) for parts in zip(*gates, strict=True))) if gates else None
    return Step(join([step.hidden for step in steps]), gate)
