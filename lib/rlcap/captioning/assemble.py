"""Put a search together from models' folders, and refuse parts that do not fit."""

from collections.abc import Mapping, Sequence
from typing import Any

from rlcap.config import DECODER_SETTINGS, Decoder, Method
from rlcap.decoding.decode import Search
from rlcap.decoding.ensemble import Ensemble
from rlcap.errors import UserError
from rlcap.metrics.frequencies import Frequencies
from rlcap.models.hidden_value import HiddenValue
from rlcap.models.lstm import LstmPolicy
from rlcap.models.model import FREQUENCIES, Model
from rlcap.rules import check_decoder
from rlcap.schema import build

CONSULTS = {"lookahead": "critic", "rerank": "embedding", "constant": "constant"}
SAMPLES = {"nucleus": 1, "consensus": 100}  # where the model's own `beam` means something else
BEAM = 3
IMPLIED = {part: method for method, part in CONSULTS.items()}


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
    method = build(Decoder, {"method": settings.get("method", method)}, "the decoder:").method
    for name in given:
        if name not in ("method", "beam", CONSULTS.get(method), *DECODER_SETTINGS[method]):
            raise UserError(f"{name} has no effect on the {method} decoder")
    changes = {key: value for key, value in settings.items() if key != "constant"}
    if changes.get("beam") == 1:  # greedy, whatever ranking the model's own beams have
        changes = {"length_penalty": 0} | changes
    decoder = build(Decoder, _inherited(first.decoder, method) | changes, "the decoder:")
    check_decoder(decoder, "decoder")

    parts: dict[str, Any] = {}
    if method == "consensus":
        parts["frequencies"] = Frequencies.load(first.folder / FREQUENCIES)
    if name := CONSULTS.get(method, ""):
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


def _inherited(own: Decoder, method: Method) -> dict[str, Any]:
    """Those of a model's settings that mean the same to `method`."""
    kept = {name: getattr(own, name) for name in DECODER_SETTINGS[method]}
    is_alike = method == own.method or not {method, own.method} & SAMPLES.keys()
    return kept | {"method": method, "beam": own.beam if is_alike else SAMPLES.get(method, BEAM)}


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
