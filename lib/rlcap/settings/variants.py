"""The settings of the evaluate stage: `variants` and `eval`."""

from pathlib import Path
from typing import Literal

from pydantic import StrictBool
from pydantic.dataclasses import dataclass

from rlcap.settings.base import OptionalPath, Settings, Share
from rlcap.settings.decoders import AnyChoices

Metric = Literal["bleu", "meteor", "rouge_l", "cider", "spice", "siglip"]
FURTHER_MEMBERS = 3  # an ensemble's slots in dvc.yaml, beside its run


@dataclass(frozen=True, kw_only=True)
class Variant(Settings):
    run: str
    features: str
    critic: OptionalPath = None
    embedding: OptionalPath = None
    members: tuple[OptionalPath, ...] = ()
    decoder: AnyChoices
    sweep: StrictBool = False
    looks: tuple[Share, ...] = ()

    @property
    def policies(self) -> list[str]:
        return [self.run, *filter(None, self.members)]

    @property
    def helpers(self) -> dict[str, str]:
        """The folders that the decoder consults, by role."""
        slots = {"critic": self.critic, "embedding": self.embedding}
        return {role: path for role, path in slots.items() if path is not None}

    @property
    def models(self) -> list[str]:
        return [*self.policies, *self.helpers.values()]


@dataclass(frozen=True)
class Evaluation(Settings):
    split: Literal["val", "test"]
    metrics: tuple[Metric, ...]
    spice_jars: OptionalPath = None

    @property
    def jars(self) -> Path | None:
        return None if self.spice_jars is None else Path(self.spice_jars)
