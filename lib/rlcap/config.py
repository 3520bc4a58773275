"""The settings in `params.yaml`, as frozen dataclasses. `docs/parameters.md` explains each."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from rlcap.schema import Range

NONE = "none"  # fills an unused dependency slot; a file of that name stands beside dvc.yaml

Count = Annotated[int, Range(1)]
Natural = Annotated[int, Range(0)]
Weight = Annotated[float, Range(0)]
Share = Annotated[float, Range(0, 1)]
Rate = Annotated[float, Range(0, 1, include_high=False)]

Split = Literal["train", "restval", "val", "test"]
Metric = Literal["bleu", "meteor", "rouge_l", "cider", "spice"]
Architecture = Literal["lstm", "updown", "cascaded", "value", "embedding"]
Objective = Literal["ranking", "cross_entropy", "value", "actor_critic", "scst", "alternating"]


@dataclass(frozen=True)
class Archive:
    url: str
    md5: str


@dataclass(frozen=True)
class Scenes:
    train: Count = 2000
    val: Count = 200
    test: Count = 200
    seed: Natural = 0


@dataclass(frozen=True)
class Data:
    name: Literal["demo", "flickr8k", "coco"]
    root: str = NONE
    archives: tuple[Archive, ...] = ()
    scenes: Scenes = Scenes()


@dataclass(frozen=True)
class Corpus:
    """One paper's training text: its splits, and how its vocabulary is cut."""

    splits: tuple[Literal["train", "restval"], ...]
    min_count: Count
    max_length: Count  # tokens, EOS included


@dataclass(frozen=True)
class Encoder:
    kind: Literal["pooled", "grid", "fc7", "regions", "bottom_up"]
    model: str = ""
    revision: str = "main"
    source: str = NONE  # a weights file; for bottom_up, a TSV file or a folder of them
    image_size: Annotated[int, Range(32)] = 224
    grid: Natural = 0  # cells along each side; 0 keeps the encoder's own grid
    regions: Count = 36
    max_skipped: Share = 0.01


@dataclass(frozen=True)
class Network:
    architecture: Architecture
    hidden_size: Count
    word_size: Count
    attention_size: Count = 512
    mlp_sizes: tuple[Count, ...] = (1024, 512)
    feature_scale: Weight = 0.0  # 0 leaves the features as the encoder made them


@dataclass(frozen=True)
class Decoder:
    method: Literal["beam", "rerank", "lookahead"] = "beam"
    beam: Count = 1
    policy_weight: Share = 0.4  # λ of Ren et al., Eq. 10
    shortlist: Count = 10


@dataclass(frozen=True)
class Run:
    objective: Objective
    features: str
    corpus: str
    parent: str
    critic: str
    embedding: str
    epochs: Count
    batch_size: Count
    lr: Annotated[float, Range(0, include_low=False)]
    network: Network | None = None
    validation: Decoder = Decoder()
    seed: Natural = 0
    lr_decay: Annotated[float, Range(0, 1, include_low=False)] = 1.0
    decay_every: Count = 1
    weight_decay: Weight = 0.0
    clip_value: Weight = 0.0
    average: Rate = 0.0
    dropout: Rate = 0.0
    feature_dropout: Rate = 0.0
    samples: Count = 5
    temperature: Annotated[float, Range(0, include_low=False)] = 1.0
    margin: Weight = 0.2
    sampling_step: Share = 0.0
    sampling_every: Count = 5
    gate_weight: Weight = 1.0
    entropy_weight: Weight = 0.02
    curriculum_step: Count = 2
    period: Weight = 0.0


@dataclass(frozen=True)
class Variant:
    run: str
    features: str
    critic: str
    embedding: str
    decoder: Decoder


@dataclass(frozen=True)
class Evaluation:
    split: Literal["val", "test"]
    metrics: tuple[Metric, ...]
    spice_jars: str = NONE

    @property
    def jars(self) -> Path | None:
        return None if self.spice_jars == NONE else Path(self.spice_jars)


@dataclass(frozen=True)
class Study:
    """The whole of `params.yaml`."""

    data: Data
    corpora: dict[str, Corpus]
    features: dict[str, Encoder]
    runs: dict[str, Run]
    variants: dict[str, Variant]
    eval: Evaluation
    headline: str
