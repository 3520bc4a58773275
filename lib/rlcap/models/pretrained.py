"""A pretrained vision-language model as a policy, trained by LoRA.

The layers are those of transformers and peft. Only the walk through them is ours, so that a photo's
captions share the keys and values of its prefix: the image tokens and the prompt.
"""

import copy
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from rlcap.data.features import Features
from rlcap.errors import UserError
from rlcap.models.actions import Mode
from rlcap.models.adapter import lora_settings, require_peft
from rlcap.models.frozen import FrozenLinear, freeze
from rlcap.models.groups import RowGroups, group_rows
from rlcap.models.places import Places
from rlcap.models.policy import Policy, State, Step
from rlcap.models.smolvlm import load_smolvlm, mark_ids
from rlcap.models.subwords import load_pieces
from rlcap.settings.networks import PretrainedNetwork
from rlcap.text.subwords import OFFSET
from rlcap.text.vocabulary import BOS, PAD

MOST_KEPT = 2000  # tokens whose activations wait for the backward pass; more are computed again
WHOLE_PHOTO = "<global-img>"  # one token in most of the family, and plain text in SmolVLM-Instruct


class Base(NamedTuple):
    """What all policies on one model share."""

    text: Any  # the language model, less its output layer
    output: FrozenLinear  # with its rows in the order of our ids
    marks: tuple[int, ...]


class Prefix(NamedTuple):
    keys: tuple[Tensor, ...]  # by layer, (photos, key heads, tokens, head size)
    values: tuple[Tensor, ...]


class Attended(NamedTuple):
    """Of one part of what a token attends to. Each starts with (rows, heads)."""

    mixed: Tensor
    log_mass: Tensor  # of its scores, by which the parts are weighed against each other
    weights: Tensor


@cache
def _base(model: str, revision: str | None) -> Base:
    whole, marks = load_smolvlm(model, revision), mark_ids(model, revision)
    rows = whole.lm_head.weight.detach()
    output = FrozenLinear(torch.cat([rows[marks[-1]].expand(OFFSET, -1), rows]))
    return Base(freeze(whole.model.text_model), output, marks)


class PretrainedPolicy(Policy):
    needs_regions = is_pretrained = True
    most_photos = 32
    settings: PretrainedNetwork

    def __init__(self, settings: PretrainedNetwork, feature_size: int, _: int) -> None:
        require_peft()
        import peft

        with torch.device("cpu"):  # also when only its shapes are asked for
            self._base = base = _base(settings.model, settings.revision)
            super().__init__(settings, feature_size, base.output.out_features)
            if base.output.in_features != feature_size:
                raise UserError(f"{settings.model}: the features are not those of its own tower")
            self.text = _sharing_weights(base.text)
            peft.inject_adapter_in_model(peft.LoraConfig(**lora_settings(settings)), self.text)
            self._lay_out_tokens(base)
        del self._base
        _keep_only_the_adapter(self)

    def _make_token_layers(self) -> None:
        self.output = _sharing_weights(self._base.output)
        self.output.bias = nn.Parameter(torch.zeros(self.vocabulary_size), requires_grad=False)

    def _lay_out_tokens(self, base: Base) -> None:
        """The family's chat form for one whole photo. The prompt's last token stands for BOS."""
        pieces = load_pieces(self.settings.model, self.settings.revision)

        def ids(text: str) -> list[int]:
            return list(pieces.encode(text, add_special_tokens=False).ids)

        start, around, end = base.marks
        mark = pieces.token_to_id(WHOLE_PHOTO)
        whole = ids(WHOLE_PHOTO) if mark is None else [mark]
        after = [around, *ids(self.settings.prompt), end, *ids("\nAssistant:")]
        theirs = torch.arange(self.vocabulary_size) - OFFSET
        theirs[:OFFSET], theirs[BOS] = end, after.pop()
        self.before: Tensor
        self.after: Tensor
        self.theirs: Tensor
        self.register_buffer("before", torch.tensor([start, *ids("User:"), around, *whole]))
        self.register_buffer("after", torch.tensor(after))
        self.register_buffer("theirs", theirs)
        special = [i for i, token in pieces.get_added_tokens_decoder().items() if token.special]
        unspoken = [*special, *range(pieces.get_vocab_size(), self.vocabulary_size - OFFSET)]
        self.banned[0, torch.tensor(unspoken) + OFFSET] = -torch.inf
        self.banned[1] = self.banned[0]  # no reference holds UNK

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Training keeps several copies, which differ in the adapter alone."""
        memo |= {id(tensor): tensor for tensor in self.buffers()}
        made = object.__new__(type(self))
        made.__dict__ = copy.deepcopy(self.__dict__, memo)
        return made

    def encode(self, features: Features) -> Prefix:
        regions, photos = self.read(features).regions, len(features)
        assert regions is not None
        before, after = (
            self.text.embed_tokens(ids).expand(photos, -1, -1) for ids in (self.before, self.after)
        )
        flow = torch.cat([before, regions, after], dim=1)
        time = torch.arange(flow.size(1), device=flow.device).repeat(photos)
        flow, keys, values = flow.flatten(0, 1), [], []
        turn = self._turn(flow, time)
        for layer in self.text.layers:
            query, key, value = (
                part.unflatten(0, (photos, -1)).transpose(1, 2)
                for part in _project(layer, flow, turn)
            )
            keys.append(key.contiguous())
            values.append(value.contiguous())
            if layer is not self.text.layers[-1]:  # nothing reads the prefix's own output
                mixed = functional.scaled_dot_product_attention(
                    query, key, value, is_causal=True, enable_gqa=True
                )
                flow = _finish(layer, flow, mixed.transpose(1, 2).flatten(0, 1))
        return Prefix(tuple(keys), tuple(values))

    def start(self, context: Prefix, photo: Tensor) -> State:
        """The memory is the cache: for each layer, (rows, key and value heads, tokens, size)."""
        _, heads, _, size = context.keys[0].shape
        empty = context.keys[0].new_empty(len(photo), 2 * heads, 0, size)
        return State(context, photo, (empty,) * len(context.keys))

    def embed(self, words: Tensor) -> Tensor:
        return self.text.embed_tokens(self.theirs[words])

    def advance(self, state: State, word_term: Tensor, gate: Mode) -> tuple[Step, State]:
        cache = list(state.memory)

        def with_cache(layer: int, query: Tensor, new: Tensor) -> Attended:
            cache[layer] = torch.cat([cache[layer], new[:, :, None]], dim=2)
            return _attend(RowGroups(None, 1), query, *cache[layer].chunk(2, dim=1))

        time = torch.full_like(state.photo, cache[0].size(2))
        step = self._layers(state.context, state.photo, word_term, time, with_cache)
        return step, State(state.context, state.photo, tuple(cache))

    def teach(
        self, context: Prefix, photo: Tensor, tokens: Tensor, gate: Mode, sampling: float = 0.0
    ) -> Step:
        """All steps in one pass, unless some inputs are the policy's own tokens."""
        if sampling > 0:
            return super().teach(context, photo, tokens, gate, sampling)
        real, steps = Places(tokens != PAD), torch.arange(tokens.size(1), device=photo.device)
        captions = RowGroups(None, len(steps), real.index)

        def at_once(layer: int, query: Tensor, new: Tensor) -> Attended:
            keys, values = captions.spread(new, len(tokens)).transpose(1, 2).chunk(2, dim=1)
            return _attend(captions, query, keys, values, steps[:, None] < steps)

        words = self.embed(real.take(functional.pad(tokens[:, :-1], (1, 0), value=BOS)))
        time = real.take(steps.expand_as(tokens))
        again = len(words) > MOST_KEPT and torch.is_grad_enabled()
        return Step(self._layers(context, real.each(photo), words, time, at_once, again).hidden)

    def _layers(
        self,
        prefix: Prefix,
        photo: Tensor,
        flow: Tensor,
        time: Tensor,
        look_back: Callable[[int, Tensor, Tensor], Attended],
        again: bool = False,
    ) -> Step:
        """A row for each token. `look_back` is a layer's attention to its caption so far."""
        photos, _, length, _ = prefix.keys[0].shape
        rows, turn = group_rows(photo, photos), self._turn(flow, length + time)

        def through(number: int, flow: Tensor) -> tuple[Tensor, Tensor]:
            layer = self.text.layers[number]
            query, key, value = _project(layer, flow, turn)
            own = look_back(number, query, torch.cat([key, value], dim=1))
            keys, values = (rows.of_photos(part[number]) for part in prefix)
            seen = _attend(rows, query, keys, values)
            share = (seen.log_mass - own.log_mass).sigmoid()
            looks = (share * seen.weights).detach().sum(dim=1)
            return _finish(layer, flow, torch.lerp(own.mixed, seen.mixed, share)), looks

        attention = flow.new_zeros(len(flow), length)
        for number in range(len(self.text.layers)):
            one = partial(through, number)
            flow, looks = checkpoint(one, flow, use_reentrant=False) if again else one(flow)
            attention += looks
        # For figures: the weights on the image tokens, over all layers and heads.
        attention = attention[:, len(self.before) : length - len(self.after)]
        return Step(_norm(self.text.norm, flow), None, functional.normalize(attention, 1, dim=1))

    def _turn(self, like: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
        """The cosines and sines of the rotary positions, (rows, 1, head size)."""
        cos, sin = self.text.rotary_emb(like, time[None])
        return cos[0, :, None], sin[0, :, None]


def _norm(norm: Any, flow: Tensor) -> Tensor:
    return functional.rms_norm(flow, flow.shape[1:], norm.weight, norm.variance_epsilon)


def _project(layer: Any, flow: Tensor, turn: tuple[Tensor, Tensor]) -> tuple[Tensor, ...]:
    """Queries, keys and values, (rows, heads, head size)."""
    own, normed, (cos, sin) = layer.self_attn, _norm(layer.input_layernorm, flow), turn
    query, key, value = (
        each(normed).unflatten(1, (-1, own.head_dim))
        for each in (own.q_proj, own.k_proj, own.v_proj)
    )

    def turned(heads: Tensor) -> Tensor:
        first, second = heads.chunk(2, dim=2)
        return heads * cos + torch.cat([-second, first], dim=2) * sin

    return turned(query), turned(key), value


def _finish(layer: Any, flow: Tensor, mixed: Tensor) -> Tensor:
    flow = flow + layer.self_attn.o_proj(mixed.flatten(1))
    return flow + layer.mlp(_norm(layer.post_attention_layernorm, flow))


def _attend(
    rows: RowGroups, query: Tensor, keys: Tensor, values: Tensor, hidden: Tensor | None = None
) -> Attended:
    """Each group of rows has its keys and values. `hidden` is (places in a group, keys)."""
    groups, key_heads, _, size = keys.shape
    # Several query heads share a key head: (groups, key heads, places and their heads, size).
    grouped = rows.spread(query * size**-0.5, groups).unflatten(2, (key_heads, -1))
    scores = (grouped.transpose(1, 2).flatten(2, 3) @ keys.mT).unflatten(2, (rows.size, -1))
    if hidden is not None:
        scores = scores.masked_fill(hidden[:, None], -torch.inf)
    weights = scores.softmax(dim=4)
    mixed = (weights.flatten(2, 3) @ values).unflatten(2, (rows.size, -1))
    parts = mixed, scores.logsumexp(dim=4, keepdim=True), weights.detach()
    return Attended(*(rows.collect(part.transpose(1, 2)).flatten(1, 2) for part in parts))


def _sharing_weights(module: Any) -> Any:
    return copy.deepcopy(module, {id(t): t for t in (*module.parameters(), *module.buffers())})


def _keep_only_the_adapter(policy: nn.Module) -> None:
    """As the parameters and the state. All else then stays out of checkpoints and model files."""
    for module in policy.modules():
        own = module.named_parameters(recurse=False), module.named_buffers(recurse=False)
        for name, tensor in [pair for pairs in own for pair in pairs]:
            if not tensor.requires_grad:
                delattr(module, name)
                module.register_buffer(name, tensor.detach(), persistent=False)
