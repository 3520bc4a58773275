"""Put a search together from models' folders, and refuse parts that do not fit."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from rlcap.config import Decoder
from rlcap.decoding.decode import Search
from rlcap.decoding.ensemble import Ensemble
from rlcap.errors import UserError
from rlcap.models.hidden_value import HiddenValue
from rlcap.models.lstm import LstmPolicy
from rlcap.models.model import Model
from rlcap.schema import build

# What each method consults or reads, beside the beam's width.
USES = {
    "beam": (),
    "rerank": ("embedding",),
    "lookahead": ("critic", "policy_weight", "shortlist"),
    "constant": ("constant", "policy_weight", "shortlist"),
}
IMPLIED = {"critic": "lookahead", "embedding": "rerank", "constant": "constant"}


def assemble(
    policies: Sequence[Model], helpers: Mapping[str, Model], settings: Mapping[str, Any]
) -> Search:
    """The first model's decoder, as far as `settings` and `helpers`, by role, change nothing."""
    first = policies[0]
    members = [model.get("policy") for model in policies]
    for model in (*policies[1:], *helpers.values()):
        for part in ("vocabulary", "encoder"):
            if getattr(model, part) != getattr(first, part):
                raise UserError(f"{model.folder}: trained with another {part} than {first.folder}")

    given = [*helpers, *settings]
    method = next((IMPLIED[name] for name in given if name in IMPLIED), first.decoder.method)
    changes = {key: value for key, value in settings.items() if key != "constant"}
    decoder = build(Decoder, asdict(first.decoder) | {"method": method} | changes, "the decoder:")
    for name in given:
        if name not in ("method", "beam", *USES[decoder.method]):
            raise UserError(f"{name} has no effect on the {decoder.method} decoder")

    parts: dict[str, Any] = {}
    for name in [name for name in USES[decoder.method] if name in IMPLIED]:
        if name not in given and name not in first.networks:
            raise UserError(
                f"{first.folder}: has no {name}, which {decoder.method} needs; give one"
            )
        if name == "constant":
            parts[name] = build(float, settings[name], name)
        else:
            parts[name] = helpers.get(name, first).get(name)
    if isinstance(parts.get("critic"), HiddenValue):
        _check_hidden(helpers.get("critic", first), policies)
    policy = Ensemble(members) if len(members) > 1 else members[0]
    return Search(decoder, first.max_length, policy, **parts)


def _check_hidden(critic: Model, policies: Sequence[Model]) -> None:
    """Such a critic reads the state of the policy that it was trained with."""
    policy, theirs = policies[0].get("policy"), critic.get("critic").settings
    sizes = [(each.hidden_size, each.word_size) for each in (policy.settings, theirs)]
    has_another = "policy" in critic.networks and not critic.folder.samefile(policies[0].folder)
    if (
        len(policies) > 1
        or not isinstance(policy, LstmPolicy)
        or len(set(sizes)) > 1
        or has_another
    ):
        raise UserError(
            f"{critic.folder}: its critic reads the hidden state of its own policy alone; "
            "give another critic, or the method beam"
        )
