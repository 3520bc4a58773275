"""What a gate's choices are worth: CIDEr as it looks less or more, beside two blind gates."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from rlcap.data.batches import Dataset
from rlcap.decoding.quality import CaptionQuality
from rlcap.decoding.search import Search
from rlcap.evaluation.trace import trace
from rlcap.models.actions import Leaning
from rlcap.models.policy import SENTINEL, VISUAL
from rlcap.text.statistics import FUNCTION_WORDS
from rlcap.text.vocabulary import EOS, PAD, SPECIALS


def visual_shares(steps: Sequence[Mapping[str, Any]]) -> dict[str, float]:
    """Of all steps, EOS included, and of those for each kind of word, if there is a gate."""
    looks: dict[str, list[bool]] = {"": [], "_content": [], "_function": []}
    for photo in (photo for photo in steps if "visual" in photo):
        looks[""] += photo["visual"]
        for word, visual in zip(photo["words"], photo["visual"], strict=True):
            if word != SPECIALS[EOS]:
                looks["_function" if word in FUNCTION_WORDS else "_content"].append(visual)
    return {f"visual_share{kind}": sum(each) / len(each) for kind, each in looks.items() if each}


def random_gate(share: float, photos: int, steps: int) -> Tensor:
    """Where it looks, (photos, steps)."""
    return torch.rand(photos, steps, generator=torch.Generator().manual_seed(0)) < share


def periodic_gate(share: float, photos: int, steps: int) -> Tensor:
    """It looks at even intervals, from a start that differs between photos."""
    start = torch.rand(photos, 1, generator=torch.Generator().manual_seed(0))
    return (start + share * torch.arange(steps + 1)).floor().diff(dim=1) > 0


def trade_off(search: Search, dataset: Dataset, shares: Sequence[float]) -> list[dict[str, Any]]:
    """The learned gate gets the threshold that this share of its own steps would pass. Its captions
    then change, so the blind gates get the share that it really took."""
    quality, size = CaptionQuality(dataset), (len(dataset), search.max_length)

    def decode(towards_looking: Tensor) -> tuple[dict[str, float], Tensor]:
        """A point of the curve, and by how much the gate preferred to look at each step."""
        bias = torch.zeros(*size, 2, device=dataset.device)
        bias[:, :, VISUAL] = towards_looking
        tokens, looks, margins = [], [], []
        for index in dataset.in_order(search.photos_at_once(dataset.device)):
            own, features = replace(search, gates=Leaning(bias[index])), dataset.features(index)
            found = own(features)
            seen, real = trace(own, features, found), found.cpu() != PAD
            assert seen.gate_action is not None and seen.gate_logits is not None
            tokens.append(found.cpu())
            looks.append(seen.gate_action[real] == VISUAL)
            margins.append((seen.gate_logits[..., VISUAL] - seen.gate_logits[..., SENTINEL])[real])
        share, scores = torch.cat(looks).float().mean().item(), quality(torch.cat(tokens))
        return {"visual_share": share, quality.metric: scores[quality.metric]}, torch.cat(margins)

    def forced(looks: Tensor) -> dict[str, float]:
        return decode(torch.where(looks, torch.inf, -torch.inf))[0]

    points, margins = [], decode(torch.zeros(()))[1]
    for share in shares:
        if share in (0, 1):  # where all gates are the same
            learned = random = periodic = forced(torch.tensor(share == 1))
        else:
            learned = decode(-margins.quantile(1 - share))[0]
            random = forced(random_gate(learned["visual_share"], *size))
            periodic = forced(periodic_gate(learned["visual_share"], *size))
        gates = {"learned": learned, "random": random, "periodic": periodic}
        points += [{"gate": name, **point} for name, point in gates.items()]
    return points
