"""A Transformer decoder that attends to its own words, and to the photo's summary and regions."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from rlcap.data.features import Features
from rlcap.models.actions import Mode
from rlcap.models.groups import RowGroups, group_rows
from rlcap.models.linear import Linear
from rlcap.models.places import Places
from rlcap.models.policy import Policy, State, Step
from rlcap.runtime.device import is_host
from rlcap.settings.networks import TransformerNetwork
from rlcap.text.vocabulary import BOS, PAD

WIDENING = 2  # of the feed-forward layer


class PhotoContext(NamedTuple):
    summary: Tensor  # (photos, hidden), added to every word
    keys: tuple[Tensor, ...]  # by layer, (photos, heads, 1 + regions, head size), summary first
    values: tuple[Tensor, ...]
    bias: Tensor  # (photos, 1, 1, 1 + regions), -inf for padding


class Block(nn.Module):
    """One layer, with the normalisation before each of its three parts."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(hidden) for _ in range(3))
        self.own_in, self.own_out = Linear(hidden, 3 * hidden), Linear(hidden, hidden)
        self.photo_in, self.photo_out = Linear(hidden, hidden), Linear(hidden, hidden)
        self.widen = Linear(hidden, WIDENING * hidden)
        self.narrow = Linear(WIDENING * hidden, hidden)

    def forward(
        self,
        flow: Tensor,
        look_back: Callable[[Tensor], Tensor],
        look_at_photo: Callable[[Tensor], tuple[Tensor, Tensor]],
        dropout: nn.Module,
    ) -> tuple[Tensor, Tensor]:
        """The new flow, a row for each word, and the weights of its look at the photo."""
        first, second, third = self.norms
        flow = flow + dropout(self.own_out(look_back(self.own_in(first(flow)))))
        seen, weights = look_at_photo(self.photo_in(second(flow)))
        flow = flow + dropout(self.photo_out(seen))
        return flow + dropout(self.narrow(self.widen(third(flow)).relu())), weights


class TransformerPolicy(Policy):
    needs_regions = drops_by_row = True
    settings: TransformerNetwork

    def __init__(
        self, settings: TransformerNetwork, feature_size: int, vocabulary_size: int
    ) -> None:
        super().__init__(settings, feature_size, vocabulary_size)
        hidden = settings.hidden_size
        if settings.tied_words:
            del self.words
        self.project_word = Linear(settings.word_size, hidden, bias=False)
        self.project_summary = Linear(feature_size, hidden)
        self.project_regions = Linear(feature_size, hidden)
        self.photo_norm, self.last_norm = nn.LayerNorm(hidden), nn.LayerNorm(hidden)
        self.keys_and_values = Linear(hidden, 2 * settings.layers * hidden)
        self.blocks = nn.ModuleList(Block(hidden) for _ in range(settings.layers))

    def encode(self, features: Features) -> PhotoContext:
        features, layers, heads = self.read(features), self.settings.layers, self.settings.heads
        summary = self.project_summary(features.pooled)
        seen = torch.cat([summary[:, None], self.project_regions(features.regions)], dim=1)
        both = self.keys_and_values(self.dropout(self.photo_norm(seen)))
        keys, values = (
            both.unflatten(2, (2, layers, heads, -1)).permute(2, 3, 0, 4, 1, 5).contiguous()
        )
        bias = seen.new_zeros(seen.shape[:2])
        if features.mask is not None:
            bias[:, 1:].masked_fill_(~features.mask, -torch.inf)
        return PhotoContext(summary, keys.unbind(), values.unbind(), bias[:, None, None])

    def start(self, context: PhotoContext, photo: Tensor) -> State:
        """The memory is the cache: for each layer, (rows, words so far, keys and values)."""
        empty = context.summary.new_empty(len(photo), 0, 2 * self.settings.hidden_size)
        return State(context, photo, (empty,) * self.settings.layers)

    def embed(self, words: Tensor) -> Tensor:
        if not self.settings.tied_words:
            return self.project_word(self.words(words))
        # An output row is far shorter than the positions and the photo that it is added to.
        vectors = functional.embedding(words, self.output.weight)
        return self.project_word(vectors * self.settings.hidden_size**0.5)

    def advance(self, state: State, word_term: Tensor, gate: Mode) -> tuple[Step, State]:
        cache, hidden = list(state.memory), self.settings.hidden_size

        def with_cache(layer: int, terms: Tensor) -> Tensor:
            query, new = terms[:, None].split([hidden, 2 * hidden], dim=2)
            cache[layer] = torch.cat([cache[layer], new], dim=1)
            return self._attend_to_words(query, *cache[layer].chunk(2, dim=2))[:, 0]

        time = torch.full_like(state.photo, cache[0].size(1))
        # The size of the largest group is known only to the device.
        photo, photos = state.photo, len(state.context.summary)
        rows = group_rows(photo, photos) if is_host(photo.device) else RowGroups(photo, 1)
        step = self._layers(state.context, photo, rows, word_term, time, with_cache)
        return step, State(state.context, state.photo, tuple(cache))

    def teach(
        self,
        context: PhotoContext,
        photo: Tensor,
        tokens: Tensor,
        gate: Mode,
        sampling: float = 0.0,
    ) -> Step:
        """All steps in one pass, unless some inputs are the policy's own words."""
        if sampling > 0:
            return super().teach(context, photo, tokens, gate, sampling)
        real = Places(tokens != PAD)
        captions = RowGroups(photo, tokens.size(1), real.index)

        def at_once(layer: int, terms: Tensor) -> Tensor:
            padded = captions.spread(terms, len(tokens))
            return captions.collect(self._attend_to_words(*padded.chunk(3, dim=2)))

        words = self.embed(real.take(functional.pad(tokens[:, :-1], (1, 0), value=BOS)))
        time = real.take(torch.arange(tokens.size(1), device=photo.device).expand_as(tokens))
        photo = real.each(photo)
        rows = group_rows(photo, len(context.summary)) if is_host(photo.device) else captions
        return Step(self._layers(context, photo, rows, words, time, at_once).hidden)

    def _layers(
        self,
        context: PhotoContext,
        photo: Tensor,
        rows: RowGroups,
        word_term: Tensor,
        time: Tensor,
        look_back: Callable[[int, Tensor], Tensor],
    ) -> Step:
        """A row for each word. `look_back` is a layer's attention to the words up to each."""
        flow = word_term + _positions(time, word_term) + context.summary.index_select(0, photo)
        flow = self.dropout(flow)
        for layer, block in enumerate(self.blocks):
            look = partial(self._attend_to_photo, context, layer, rows)
            if rows.photo is not None and rows.size == 1 and torch.is_grad_enabled():
                # Each row has a copy of its photo's keys, too much to keep for every step.
                look = partial(checkpoint, look, use_reentrant=False, preserve_rng_state=False)
            flow, weights = block(flow, partial(look_back, layer), look, self.dropout)
        # For figures: the last layer's weights on the regions, averaged over the heads.
        attention = rows.collect(weights.detach().mean(dim=1))[:, 1:]
        return Step(self.last_norm(flow), attention=functional.normalize(attention, 1, dim=1))

    def _attend_to_words(self, query: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """Each is (captions, words, hidden). The query is the last word's, or every word's."""
        split = partial(_by_head, heads=self.settings.heads)
        mixed = functional.scaled_dot_product_attention(
            split(query), split(keys), split(values), is_causal=query.size(1) > 1
        )
        return mixed.transpose(1, 2).flatten(2)

    def _attend_to_photo(
        self, context: PhotoContext, layer: int, rows: RowGroups, query: Tensor
    ) -> tuple[Tensor, Tensor]:
        """What each row sees, and the weights, (groups, heads, places, 1 + regions)."""
        keys, values = map(rows.of_photos, (context.keys[layer], context.values[layer]))
        scores = _by_head(rows.spread(query, len(keys)), self.settings.heads) @ keys.transpose(2, 3)
        scores = rows.of_photos(context.bias).add(scores, alpha=keys.size(3) ** -0.5)
        weights = scores.softmax(dim=3)
        return rows.collect((weights @ values).transpose(1, 2)).flatten(1), weights


def _by_head(values: Tensor, heads: int) -> Tensor:
    return values.unflatten(2, (heads, -1)).transpose(1, 2)


def _positions(time: Tensor, like: Tensor) -> Tensor:
    """Sines and cosines of each row's place in its caption, so that no length is built in."""
    channel = torch.arange(like.size(1), device=like.device, dtype=like.dtype)
    rate = 10_000 ** (-2 * (channel // 2) / like.size(1))
    return torch.sin(time[:, None] * rate + channel % 2 * torch.pi / 2)
