"""The rollout: let a policy write captions, and keep the log-probability of what it did."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from rlcap.models.actions import Choice, Leaning, Mode, choose, lean, mode_at, pick
from rlcap.models.linear import stepping
from rlcap.models.places import Places
from rlcap.models.policy import ALL, Gate, Policy, State, Step
from rlcap.runtime.device import is_host
from rlcap.text.vocabulary import BOS, EOS, PAD


class GateRecord(NamedTuple):
    action: Tensor
    log_prob: Tensor  # of that action
    entropy: Tensor


@dataclass(frozen=True)
class Rollout:
    """Every tensor is (captions, steps), and zero after a caption's end."""

    tokens: Tensor  # EOS included, unless the length limit cut the caption off
    word_log_prob: Tensor
    gate: GateRecord | None

    @property
    def mask(self) -> Tensor:
        return self.tokens != PAD

    @property
    def log_prob(self) -> Tensor:
        """Of each step's word and, where there is a gate, of its action too."""
        return self.word_log_prob if self.gate is None else self.word_log_prob + self.gate.log_prob

    @torch.no_grad()
    def joined(self, other: "Rollout") -> "Rollout":
        """Its captions, and then the other's."""
        steps = max(self.tokens.size(1), other.tokens.size(1))

        def join(*tables: Tensor) -> Tensor:
            return torch.cat([functional.pad(each, (0, steps - each.size(1))) for each in tables])

        gate = self.gate and other.gate and GateRecord(*map(join, self.gate, other.gate))
        log_prob = join(self.word_log_prob, other.word_log_prob)
        return Rollout(join(self.tokens, other.tokens), log_prob, gate)

    def first(self, captions: int) -> "Rollout":
        gate = self.gate and GateRecord(*(table[:captions] for table in self.gate))
        return Rollout(self.tokens[:captions], self.word_log_prob[:captions], gate)


# A row for each step of each caption: its word, what the output layer read and gave, and any gate.
# Then each row's caption and step.
_Written = tuple[list[Tensor], tuple[Tensor, Tensor]]


class _Plan(NamedTuple):
    words: Mode
    gates: Mode
    steps: int
    prefix: Tensor | None  # (captions, steps)
    temperature: float
    greedy: int


def rollout(
    policy: Policy,
    context: Any,
    photo: Tensor,
    max_length: int,
    words: Mode = Choice.SAMPLE,
    gates: Mode = Choice.SAMPLE,
    prefix: Tensor | None = None,
    temperature: float = 1.0,
    greedy: int = 0,
) -> Rollout:
    """Write one caption for each entry of `photo`. In the last `greedy`, both agents are greedy.

    A caption starts with its row of `prefix`, reference words up to the first PAD, which are
    scored as cross entropy scores them. The log-probabilities come from the very pass that drew
    the actions, so they agree with it on every dropout mask, and on the words' `temperature`.
    """
    if policy.is_pretrained and torch.is_grad_enabled() and not policy.is_noisy and prefix is None:
        # Going back through one pass is quicker than through each step, and keeps far less.
        with torch.no_grad():
            drawn = rollout(
                policy, context, photo, max_length, words, gates, None, temperature, greedy
            )
        return replace(drawn, word_log_prob=taught(policy, context, photo, drawn, temperature))
    if prefix is not None:
        prefix = functional.pad(prefix, (0, max_length - prefix.size(1)))
    plan = _Plan(words, gates, max_length, prefix, temperature, greedy)
    write = _until_each_ends if is_host(photo.device) and not greedy else _all_steps
    with stepping(policy):
        (word, read, logits, *gate), places = write(policy, policy.start(context, photo), plan)
        # No logit reaches a later step's gradient, so those of all steps go back in one product.
        # Greedy words are given, as far as any estimator is concerned: spare their graph.
        if words is not Choice.GREEDY:
            logits = policy.output.recall(read, logits)
    given = False if prefix is None else prefix[places] != PAD
    columns = [word, pick(policy.acting(logits, given, temperature).log_softmax(dim=1), word)]
    if gate:
        decision = Gate(*gate)
        columns += [decision.action, decision.log_prob, decision.entropy]

    steps = max_length if write is _all_steps else int(places[1][-1]) + 1
    tables = [c.new_zeros(len(photo), steps).index_put(places, c) for c in columns]
    ends = (tables[0] == EOS).long()
    ended = ends.cumsum(dim=1) > ends
    tokens, log_prob, *record = (table.masked_fill(ended, 0) for table in tables)
    return Rollout(tokens, log_prob, GateRecord(*record) if record else None)


def taught(
    policy: Policy, context: Any, photo: Tensor, sample: Rollout, temperature: float
) -> Tensor:
    """What `sample.log_prob` would be, had `policy` taken the same actions."""
    places = Places(sample.mask)
    tokens = places.fill(sample.tokens, EOS)
    gates = Choice.GREEDY if sample.gate is None else sample.gate.action
    steps = policy.teach(context, photo, tokens, gates)
    log_prob = pick(policy.log_probs(steps.hidden, False, temperature), places.take(tokens))
    return places.spread(log_prob if steps.gate is None else log_prob + steps.gate.log_prob)


def _speak(policy: Policy, step: Step) -> tuple[Tensor, Tensor]:
    """What the output layer reads, and its logits, which have no graph yet."""
    read = policy.dropout(step.hidden)
    with torch.no_grad():
        return read, policy.output(read)


def _until_each_ends(policy: Policy, state: State, plan: _Plan) -> _Written:
    """For a CPU, where a finished caption leaves the batch and costs nothing more."""
    rows = torch.arange(len(state.photo))
    word = torch.full_like(rows, BOS)
    history: list[tuple[Tensor, ...]] = []
    for t in range(plan.steps):
        step, state = policy.step(state, word, mode_at(plan.gates, rows, t))
        read, logits = _speak(policy, step)
        given = None if plan.prefix is None else plan.prefix[rows, t]
        acting = policy.acting(logits, False if given is None else given != PAD, plan.temperature)
        word = choose(acting, mode_at(plan.words, rows, t))
        if given is not None:
            word = torch.where(given != PAD, given, word)
        history.append((rows, torch.full_like(rows, t), word, read, logits, *(step.gate or ())))

        running = (word != EOS).nonzero().squeeze(1)
        if len(running) == 0:
            break
        if len(running) < len(rows):
            rows, word, state = rows[running], word[running], policy.reorder(state, running)
    row, time, *columns = (torch.cat(column) for column in zip(*history, strict=True))
    return columns, (row, time)


def _all_steps(policy: Policy, state: State, plan: _Plan) -> _Written:
    """For a GPU, where asking which captions have finished would make the host wait. Launches are
    what costs, so all noise is drawn before the loop."""
    captions = len(state.photo)
    words = policy.leaning(plan.words, captions, plan.steps, plan.temperature, plan.greedy)
    gates = Leaning(words.bias.new_zeros(captions, plan.steps, 2))
    lean(gates.bias[: captions - plan.greedy], plan.gates)
    given = None if plan.prefix is None else plan.prefix != PAD
    word = torch.full_like(state.photo, BOS)
    history: list[tuple[Tensor, ...]] = []
    with policy.dropout.stocked(plan.steps):
        for t in range(plan.steps):
            step, state = policy.step(state, word, mode_at(gates, ALL, t))
            read, logits = _speak(policy, step)
            word = choose(logits, mode_at(words, ALL, t))
            if plan.prefix is not None and given is not None:
                word = torch.where(given[:, t], plan.prefix[:, t], word)
            history.append((word, read, logits, *(step.gate or ())))
    place = torch.arange(plan.steps * captions, device=word.device)
    columns = [torch.cat(column) for column in zip(*history, strict=True)]
    return columns, (place % captions, place // captions)
