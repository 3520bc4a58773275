"""SigLIP's image encoder. Importing transformers takes longer than all else in captioning a photo.
The layers have the names that they have in the published files."""

from dataclasses import fields
from typing import Annotated, Any, Literal

import torch
from pydantic import StrictInt
from pydantic.dataclasses import dataclass
from torch import Tensor, nn
from torch.nn import functional

from rlcap.encoders.weights import Weights
from rlcap.settings.base import Count, Number, Settings, build, refuse, within

GELUS = {"gelu_pytorch_tanh": "tanh", "gelu": "none"}  # and their approximations


@dataclass(frozen=True, kw_only=True)
class Sizes(Settings):
    """The keys of `config.json` that matter. It lists only those that differ from these."""

    hidden_size: Count = 768
    intermediate_size: Count = 3072
    num_hidden_layers: Annotated[StrictInt, within(1, 1000)] = 12
    num_attention_heads: Count = 12
    image_size: Count = 224
    patch_size: Count = 16
    hidden_act: Literal["gelu_pytorch_tanh", "gelu"] = "gelu_pytorch_tanh"
    layer_norm_eps: Number = 1e-6

    def __post_init__(self) -> None:
        if self.hidden_size % self.num_attention_heads:
            refuse("must divide hidden_size", "num_attention_heads")


def load_siglip(config: dict[str, Any], weights: Weights, where: str) -> "Siglip":
    """`weights` may hold the text encoder too."""
    given = config.get("vision_config", config)
    if isinstance(given, dict):
        given = {field.name: given[field.name] for field in fields(Sizes) if field.name in given}
    with torch.device("meta"):
        network = Siglip(build(Sizes, given, where))
    stored = {name.removeprefix("vision_model."): part for name, part in weights.items()}
    own = {name: stored[name].float() for name in network.state_dict() if name in stored}
    network.load_state_dict(own, assign=True)
    return network


class Siglip(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.embeddings = Patches(sizes)
        layers = nn.Sequential(*(Layer(sizes) for _ in range(sizes.num_hidden_layers)))
        self.encoder = nn.ModuleDict({"layers": layers})
        self.post_layernorm = _norm(sizes)
        self.head = PoolingHead(sizes)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Each photo's summary, and its patches, row by row."""
        tokens = self.post_layernorm(self.encoder["layers"](self.embeddings(pixels)))
        return self.head(tokens), tokens


class Patches(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        width, patch = sizes.hidden_size, sizes.patch_size
        self.side = sizes.image_size // patch
        self.patch_embedding = nn.Conv2d(3, width, patch, stride=patch)
        self.position_embedding = nn.ParameterDict({"weight": torch.empty(self.side**2, width)})

    def forward(self, pixels: Tensor) -> Tensor:
        grid: Tensor = self.patch_embedding(pixels)
        table = self.position_embedding["weight"]
        positions = table.view(1, self.side, self.side, -1).permute(0, 3, 1, 2)
        if grid.size(2) != self.side:
            positions = functional.interpolate(positions, grid.shape[2:], mode="bicubic")
        return (grid + positions).flatten(2).transpose(1, 2).contiguous()


class Layer(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        width, self.heads = sizes.hidden_size, sizes.num_attention_heads
        self.layer_norm1, self.layer_norm2 = _norm(sizes), _norm(sizes)
        names = ("q_proj", "k_proj", "v_proj", "out_proj")
        self.self_attn = nn.ModuleDict({name: nn.Linear(width, width) for name in names})
        self.mlp = Mlp(sizes)

    def forward(self, tokens: Tensor) -> Tensor:
        *projections, output = self.self_attn.values()
        normed = self.layer_norm1(tokens)
        query, key, value = (
            each(normed).unflatten(2, (self.heads, -1)).transpose(1, 2) for each in projections
        )
        attended = functional.scaled_dot_product_attention(query, key, value)
        tokens = output(attended.transpose(1, 2).flatten(2)).add_(tokens)
        return self.mlp(self.layer_norm2(tokens)).add_(tokens)


class PoolingHead(nn.Module):
    """One learned query attends to the patches."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        width, heads = sizes.hidden_size, sizes.num_attention_heads
        self.probe = nn.Parameter(torch.empty(1, 1, width))
        self.attention = nn.MultiheadAttention(width, heads, batch_first=True)
        self.layernorm, self.mlp = _norm(sizes), Mlp(sizes)

    def forward(self, tokens: Tensor) -> Tensor:
        summary, _ = self.attention(self.probe.repeat(len(tokens), 1, 1), tokens, tokens)
        return (summary + self.mlp(self.layernorm(summary)))[:, 0]


class Mlp(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.fc1 = nn.Linear(sizes.hidden_size, sizes.intermediate_size)
        self.gelu = nn.GELU(GELUS[sizes.hidden_act])
        self.fc2 = nn.Linear(sizes.intermediate_size, sizes.hidden_size)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.fc2(self.gelu(self.fc1(tokens)))


def _norm(sizes: Sizes) -> nn.LayerNorm:
    return nn.LayerNorm(sizes.hidden_size, sizes.layer_norm_eps)
