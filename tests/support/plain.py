"""The papers' equations for one photo and one caption at a time. Only weights come from lib."""

import math
from typing import NamedTuple

import torch

from rlcap.text.vocabulary import BOS, EOS, UNK

VISUAL = 0


def affine(layer, x):
    return x @ layer.weight.T + (0 if layer.bias is None else layer.bias)


def lstm(x, h, c, weight, bias):
    i, f, g, o = (weight @ torch.cat([x, h]) + bias).chunk(4)
    c = f.sigmoid() * c + i.sigmoid() * g.tanh()
    return o.sigmoid() * c.tanh(), c


def heads(count, queries, keys, values, causal):
    """The heads' outputs side by side, and their mean weights."""
    outputs, weights = [], []
    for q, k, v in zip(*(x.chunk(count, dim=1) for x in (queries, keys, values)), strict=True):
        scores = q @ k.T / math.sqrt(k.size(1))
        if causal:
            scores = scores.masked_fill(torch.ones_like(scores).triu(1).bool(), -math.inf)
        weights.append(scores.softmax(1))
        outputs.append(weights[-1] @ v)
    return torch.cat(outputs, 1), sum(weights) / count


def pretrained(p, regions, words):
    """By transformers' own forward pass, over the whole text."""
    table = p.text.embed_tokens.weight
    flow = torch.cat([table[p.before], regions, table[p.after], table[p.theirs[list(words)]]])
    return p.text(inputs_embeds=flow[None], use_cache=False).last_hidden_state[0, -1]


def transformer(p, pooled, regions, words):
    """Vaswani et al.'s decoder, normalised first. Its last output, and where that looked."""
    size, count = p.settings.hidden_size, p.settings.heads
    summary = affine(p.project_summary, pooled)
    seen = p.photo_norm(torch.cat([summary[None], affine(p.project_regions, regions)]))
    memory = affine(p.keys_and_values, seen).split(size, dim=1)
    waves = [
        [(math.sin, math.cos)[i % 2](t / 10_000 ** ((i - i % 2) / size)) for i in range(size)]
        for t in range(len(words))
    ]
    table = p.output.weight * math.sqrt(size) if p.settings.tied_words else p.words.weight
    x = affine(p.project_word, table[list(words)]) + summary + summary.new_tensor(waves)
    for n, b in enumerate(p.blocks):
        own = affine(b.own_in, b.norms[0](x)).chunk(3, dim=1)
        x = x + affine(b.own_out, heads(count, *own, causal=True)[0])
        query = affine(b.photo_in, b.norms[1](x))
        mixed, weights = heads(count, query, memory[n], memory[len(p.blocks) + n], causal=False)
        x = x + affine(b.photo_out, mixed)
        x = x + affine(b.narrow, affine(b.widen, b.norms[2](x)).relu())
    return p.last_norm(x[-1]), weights[-1, 1:] / weights[-1, 1:].sum()


class PlainPolicy:
    def __init__(self, policy, photo, temperature=1.0):
        self.temperature = temperature
        self.p, self.pooled, self.regions = policy, photo.pooled[0], photo.regions[0]
        self.kind = policy.settings.architecture
        self.actions = [EOS, *range(UNK + 1, policy.vocabulary_size)]
        if self.kind == "pretrained":
            del self.actions[3:]  # after its two words come the special tokens

    def start(self):
        zero = torch.zeros(self.p.settings.hidden_size, dtype=torch.float64)
        if self.kind == "lstm":
            return self._ren(affine(self.p.project, self.pooled), zero, zero)
        return () if self.kind in ("transformer", "pretrained") else (zero,) * 5

    def _ren(self, x, h, c):
        weight = torch.cat([self.p.input.weight, self.p.recurrent.weight], 1)
        return lstm(x, h, c, weight, self.p.input.bias)

    def attention(self, h):
        p, v = self.p, affine(self.p.project_regions, self.regions).relu()
        scores = [p.relevance.weight[0] @ (affine(p.key, r) + affine(p.query, h)).tanh() for r in v]
        return torch.stack(scores).softmax(0)

    def _attend(self, h):
        return self.attention(h) @ affine(self.p.project_regions, self.regions).relu()

    def branches(self, state, word):
        """For each action of the gate: its probability, the hidden output and the next state."""
        p, one = self.p, torch.ones((), dtype=torch.float64)
        if self.kind == "pretrained":
            return [(one, pretrained(p, self.regions, (*state, word)), (*state, word))]
        x = p.words.weight[word]
        if self.kind == "lstm":
            h, c = self._ren(x, *state)
            return [(one, h, (h, c))]
        if self.kind == "transformer":  # no cache: its state is the words so far
            return [
                (one, transformer(p, self.pooled, self.regions, (*state, word))[0], (*state, word))
            ]
        if self.kind == "att2all":
            z = self._attend(state[0])
            weight = torch.cat([p.lstm_word.weight, p.lstm_state.weight], 1)
            h, c = lstm(torch.cat([x, z]), *state[:2], weight, p.lstm_word.bias)
            return [(one, torch.cat([h, z]), (h, c))]
        h1, c1, h2, c2, sentinel = state
        mean = affine(p.project_mean, self.pooled).relu()
        weight = torch.cat([p.lstm1_photo.weight, p.lstm1_word.weight, p.lstm1_state.weight], 1)
        h1, c1 = lstm(torch.cat([mean, x, h2]), h1, c1, weight, p.lstm1_photo.bias)
        options = [(one, self._attend(h1))]
        if self.kind != "updown":
            beta = affine(p.gate_output, affine(p.gate_hidden, h1).tanh()).softmax(0)
            options = [(beta[0], options[0][1]), (beta[1], sentinel)]
        if self.kind == "soft_ada":
            options = [(one, sum(share * z for share, z in options))]
        branches = []
        for chance, z in options:
            x2 = torch.cat([z, h1])
            h, c = lstm(x2, h2, c2, p.lstm2.weight, p.lstm2.bias)
            s = sentinel
            if self.kind != "updown":
                s = affine(p.sentinel_gate, torch.cat([x2, h2])).sigmoid() * c.tanh()
            branches.append((chance, h, (h1, c1, h, c, s)))
        return branches

    def word_probs(self, hidden, reference=False):
        tokens = [*self.actions, UNK] if reference else self.actions
        logits = affine(self.p.output, hidden)[tokens] / self.temperature
        return dict(zip(tokens, logits.softmax(0), strict=True))

    def follow(self, words, gates=None, reference=0):
        """Log-probabilities of these words and gates, and the gate's entropies, step by step."""
        state, previous, steps = self.start(), BOS, []
        for t, word in enumerate(words):
            branches = self.branches(state, previous)
            chance, hidden, state = branches[gates[t] if gates else VISUAL]
            entropy = -sum(branch[0] * branch[0].log() for branch in branches)
            prob = self.word_probs(hidden, t < reference)[word]
            steps.append(torch.stack([prob.log(), chance.log(), entropy]))
            previous = word
        return torch.stack(steps).T

    def paths(self, steps, greedy_words=False, greedy_gates=False):
        """Every trajectory. A greedy agent's action is certain, given what came before it."""

        def options(probs, greedy):
            if greedy:
                return [(max(probs, key=lambda action: probs[action].item()), 1.0)]
            return probs.items()

        def grow(state, words, gates, prob):
            if len(words) == steps or words[-1:] == (EOS,):
                yield Path(words, gates, prob)
                return
            branches = self.branches(state, words[-1] if words else BOS)
            for gate, chance in options(dict(enumerate(b[0] for b in branches)), greedy_gates):
                _, hidden, after = branches[gate]
                for word, p in options(self.word_probs(hidden), greedy_words):
                    yield from grow(after, (*words, word), (*gates, gate), prob * chance * p)

        return list(grow(self.start(), (), (), torch.ones((), dtype=torch.float64)))

    def greedy(self, steps):
        (path,) = self.paths(steps, greedy_words=True, greedy_gates=True)
        return path


class Path(NamedTuple):
    words: tuple
    gates: tuple
    prob: torch.Tensor


def value(critic, photo, prefix, policy=None):
    if critic.settings.architecture == "product_value":
        return product_value(critic, photo, prefix)
    if critic.settings.architecture != "value":
        return hidden_value(critic, photo, prefix, policy)
    w_input, w_hidden, b_input, b_hidden = critic.lstm.parameters()
    h = c = torch.zeros(critic.settings.hidden_size, dtype=torch.float64)
    for word in (BOS, *prefix):
        weight = torch.cat([w_input, w_hidden], 1)
        h, c = lstm(critic.words.weight[word], h, c, weight, b_input + b_hidden)
    first = torch.cat([critic.from_photo.weight, critic.from_text.weight], 1)
    x = first @ torch.cat([affine(critic.project, photo.pooled[0]), h]) + critic.from_photo.bias
    return mlp(critic, x)


def product_value(critic, photo, prefix):
    h = torch.zeros(critic.settings.hidden_size, dtype=torch.float64)
    if prefix:
        h = critic.gru(critic.words.weight[list(prefix)])[1][0]
    p, x = affine(critic.project, photo.pooled[0]).detach(), affine(critic.mlp[0], h)
    for layer in critic.mlp[2::2]:
        x = affine(layer, x.relu())
    return p / p.norm() @ ((h / h.norm() if prefix else h) + x[:-1]) + x[-1]


def hidden_value(critic, photo, prefix, policy):
    reference = PlainPolicy(policy, photo)
    state = reference.start()
    for word in (BOS, *prefix):
        ((_, hidden, state),) = reference.branches(state, word)
    weight = critic.from_state.weight
    if critic.settings.architecture == "hidden_image_value":
        hidden = torch.cat([hidden, affine(policy.project, photo.pooled[0])])
        weight = torch.cat([weight, critic.from_photo.weight], 1)
    return mlp(critic, weight @ hidden.detach() + critic.from_state.bias)


def mlp(critic, x):
    for layer in critic.mlp[1::2]:
        x = affine(layer, x.relu())
    return x[0]


def similarity(embedding, photo, words):
    _, last = embedding.gru(embedding.words.weight[list(words)])
    return torch.cosine_similarity(affine(embedding.project, photo.pooled[0]), last[0], dim=0)
