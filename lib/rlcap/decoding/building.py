"""The one place where models and a decoder's settings become a search."""

from collections.abc import Mapping, Sequence
from typing import Any

from rlcap.decoding.ensemble import Ensemble
from rlcap.decoding.search import Search
from rlcap.errors import UserError
from rlcap.models.hidden_value import HiddenValue
from rlcap.models.lstm import LstmPolicy
from rlcap.models.model import Model
from rlcap.settings.decoders import ConsensusDecoder, ConstantDecoder, Decoder


def build_search(
    decoder: Decoder,
    policies: Sequence[Model],
    helpers: Mapping[str, Model] = {},
    constant: float | None = None,
) -> Search:
    """Several `policies` make an ensemble. Parts that do not fit together are refused.

    The network that the decoder consults is that of `helpers`, by role, or else the first model's.
    """
    first = policies[0]
    members = [model.get("policy") for model in policies]
    for model in (*policies[1:], *helpers.values()):
        for part in ("vocabulary", "encoder"):
            if getattr(model, part) != getattr(first, part):
                raise UserError(f"{model.folder}: trained with another {part} than {first.folder}")

    alike = all(member.is_pretrained == members[0].is_pretrained for member in members)
    if not alike or (members[0].is_pretrained and decoder.consults):
        raise UserError(
            f"{first.folder}: a pretrained policy writes subwords, and decodes with no network "
            "that reads words"
        )

    parts: dict[str, Any] = {"subwords": first.subwords}
    if isinstance(decoder, ConsensusDecoder):
        parts["frequencies"] = first.frequencies and first.frequencies()
    elif isinstance(decoder, ConstantDecoder):
        if constant is None:
            raise UserError("the constant decoder needs a value for every word; give a constant")
        parts["constant"] = constant
    elif role := decoder.consults:
        if role not in helpers and role not in first.networks:
            raise UserError(
                f"{first.folder}: has no {role}, which {decoder.method} needs; give one"
            )
        parts[role] = helpers.get(role, first).get(role)
    if isinstance(parts.get("critic"), HiddenValue):
        _check_hidden(helpers.get("critic", first), policies)
    policy = Ensemble(members) if len(members) > 1 else members[0]
    return Search(decoder, first.max_length, policy, **parts)


def _check_hidden(critic: Model, policies: Sequence[Model]) -> None:
    """Such a critic reads the state of the policy that it was trained with."""
    policy, theirs = policies[0].get("policy"), critic.get("critic").settings
    sizes = [(each.hidden_size, each.word_size) for each in (policy.settings, theirs)]
    is_one_lstm = len(policies) == 1 and isinstance(policy, LstmPolicy) and sizes[0] == sizes[1]
    is_elsewhere = critic.folder.resolve() != policies[0].folder.resolve()
    if not is_one_lstm or (is_elsewhere and "policy" in critic.networks):
        raise UserError(
            f"{critic.folder}: its critic reads the hidden state of its own policy alone; "
            "give another critic, or the method beam"
        )
