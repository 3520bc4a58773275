"""The settings in `params.yaml`, as frozen dataclasses. `docs/parameters.md` explains each."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Final, Literal

from rlcap.schema import Range

NONE = "none"  # fills an unused dependency slot; a file of that name stands beside dvc.yaml
AUTO: Final = "auto"

Count = Annotated[int, Range(1)]
Width = Annotated[int, Range(1, 1000)]  # of a beam
Length = Annotated[int, Range(1, 1000)]  # of a caption, in tokens, EOS included
Voters = Annotated[int, Range(0, 1000)]
Seed = Annotated[int, Range(0, 2**31)]  # of a decoder
Natural = Annotated[int, Range(0)]
Weight = Annotated[float, Range(0)]
Share = Annotated[float, Range(0, 1)]
Rate = Annotated[float, Range(0, 1, include_high=False)]
Positive = Annotated[float, Range(0, include_low=False)]
Portion = Annotated[float, Range(0, 1, include_low=False)]
Temperature = Annotated[float, Range(0.01, 100)]
Exponent = Annotated[float, Range(0, 10)]

Split = Literal["train", "restval", "val", "test"]
Metric = Literal["bleu", "meteor", "rouge_l", "cider", "spice"]
PolicyName = Literal["lstm", "att2all", "updown", "soft_ada", "cascaded", "transformer"]
CriticName = Literal["value", "hidden_value", "hidden_image_value"]
Architecture = Literal[PolicyName, CriticName, "embedding"]
Method = Literal["beam", "rerank", "lookahead", "constant", "nucleus", "consensus"]
Objective = Literal["ranking", "cross_entropy", "value", "actor_critic", "scst", "alternating"]
Precision = Literal["float32", "bfloat16"]
Seeds = tuple[Natural, ...]

POOLED_POLICIES = ("lstm",)  # the others need regions
HIDDEN_CRITICS = ("hidden_value", "hidden_image_value")  # they read the policy's state
# What each method of decoding reads, beside `beam`.
DECODER_SETTINGS = {
    "beam": ("length_penalty",),
    "rerank": (),
    "lookahead": ("policy_weight", "shortlist", "length_penalty"),
    "constant": ("policy_weight", "shortlist", "length_penalty"),
    "nucleus": ("temperature", "top_p", "seed"),
    "consensus": ("temperature", "top_p", "seed", "voters"),
}
SAMPLING = ("nucleus", "consensus")  # the methods whose `beam` is a number of samples
# The settings that validation can choose, in the order that it does.
TUNABLE = ("policy_weight", "length_penalty", "temperature", "top_p", "beam")
VISION_TRANSFORMERS = ("google/siglip", "facebook/dinov2")  # how their names on the hub begin
CONFIG_FILES = ("config.json", "preprocessor_config.json")  # which lie beside their weights
FURTHER_MEMBERS = 3  # an ensemble's slots in dvc.yaml, beside its run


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
class Columns:
    """Of a table of captions: each a heading, or a number from 1."""

    image: int | str = AUTO
    caption: int | str = AUTO  # several are separated by commas
    split: int | str = AUTO  # NONE disregards the splits that the caption file gives


@dataclass(frozen=True)
class Holdout:
    """The shares of the photos that are drawn for a split which the caption file lacks."""

    val: Annotated[float, Range(0, 0.5, include_low=False, include_high=False)] = 0.1
    test: Annotated[float, Range(0, 0.5, include_low=False, include_high=False)] = 0.1
    seed: Natural = 0


@dataclass(frozen=True)
class Data:
    name: Literal["demo", "flickr8k", "coco", "custom"]
    root: str = NONE
    archives: tuple[Archive, ...] = ()
    scenes: Scenes = Scenes()
    captions: str = NONE
    columns: Columns = Columns()
    holdout: Holdout = Holdout()


@dataclass(frozen=True)
class Corpus:
    """One paper's training text: its splits, and how its vocabulary is cut."""

    splits: tuple[Literal["train", "restval"], ...]
    min_count: Count
    max_length: Length | Literal["auto"]


@dataclass(frozen=True)
class Encoder:
    kind: Literal["pooled", "grid", "fc7", "regions", "bottom_up"]
    model: str = ""
    revision: str = "main"
    source: str = NONE  # a weights file; for bottom_up, a TSV file or a folder of them
    image_size: Annotated[int, Range(32, 4096)] = 224
    grid: Annotated[int, Range(0, 128)] = 0  # cells along each side; 0 keeps the encoder's own grid
    regions: Count = 36
    max_skipped: Share = 0.01

    @property
    def is_vision_transformer(self) -> bool:
        return self.kind in ("pooled", "grid") and self.model.startswith(VISION_TRANSFORMERS)

    @property
    def config_files(self) -> list[Path]:
        """The files that are read beside `source`."""
        reads_them = self.is_vision_transformer and self.source != NONE
        return [Path(self.source).parent / name for name in CONFIG_FILES if reads_them]


@dataclass(frozen=True)
class Network:
    architecture: Architecture
    hidden_size: Count = 512
    word_size: Count = 512
    attention_size: Count = 512
    mlp_sizes: tuple[Count, ...] = (1024, 512)
    feature_scale: Weight = 0.0  # 0 leaves the features as the encoder made them
    layers: Annotated[int, Range(1, 100)] = 3
    heads: Count = 8

    def __post_init__(self) -> None:
        if self.architecture == "transformer" and self.hidden_size % self.heads:
            raise ValueError(f"heads must divide hidden_size, {self.hidden_size}")


@dataclass(frozen=True)
class Decoder:
    method: Method = "beam"
    beam: Width = 1  # for the methods that sample, the number of samples
    policy_weight: Share = 0.4  # λ of Ren et al., Eq. 10
    shortlist: Count = 10
    length_penalty: Exponent = 0.0
    temperature: Temperature = 1.0
    top_p: Portion = 1.0
    seed: Seed = 0
    voters: Voters = 0


@dataclass(frozen=True)
class Choices:
    """A decoder. Where a list stands for a number, the validation split chooses."""

    method: Method = Decoder.method
    beam: Width | tuple[Width, ...] = Decoder.beam
    policy_weight: Share | tuple[Share, ...] = Decoder.policy_weight
    shortlist: Count = Decoder.shortlist
    length_penalty: Exponent | tuple[Exponent, ...] = Decoder.length_penalty
    temperature: Temperature | tuple[Temperature, ...] = Decoder.temperature
    top_p: Portion | tuple[Portion, ...] = Decoder.top_p
    seed: Seed = Decoder.seed
    voters: Voters = Decoder.voters

    def options(self, setting: str) -> tuple[Any, ...]:
        value = getattr(self, setting)
        return value if isinstance(value, tuple) else (value,)

    @property
    def first(self) -> Decoder:
        return Decoder(**{setting: self.options(setting)[0] for setting in vars(self)})


@dataclass(frozen=True)
class RewardWeights:
    """A caption's reward is the weighted sum of these three."""

    cider: Weight = 0.0
    bleu: Weight = 0.0
    embedding: Weight = 0.0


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
    lr: Positive
    network: Network | None = None
    validation: Decoder = Decoder()
    decoder: Choices | None = None  # the model keeps `validation` if there is none
    seed: Natural = 0
    lr_decay: Portion = 1.0
    decay_every: Count = 1
    warmup: Weight = 0.0  # epochs
    weight_decay: Weight = 0.0
    clip_value: Weight = 0.0
    average: Rate = 0.0
    dropout: Rate = 0.0
    feature_dropout: Rate = 0.0
    samples: Count = 5
    temperature: Temperature = 1.0
    margin: Weight = 0.2
    sampling_step: Share = 0.0
    sampling_every: Count = 5
    gate_weight: Weight = 1.0
    entropy_weight: Weight = 0.02
    curriculum_step: Count = 2
    period: Weight = 0.0
    label_smoothing: Rate = 0.0
    reward: RewardWeights | None = None
    baseline: Literal["greedy", "leave_one_out"] = "greedy"

    @property
    def reward_weights(self) -> RewardWeights:
        """The reward: where none is given, that of the paper that the objective is from."""
        if self.reward is not None:
            return self.reward
        return RewardWeights(
            cider=float(self.objective in ("scst", "alternating")),
            embedding=float(self.objective in ("value", "actor_critic")),
        )

    @property
    def models(self) -> list[str]:
        return [path for path in (self.parent, self.critic, self.embedding) if path != NONE]


@dataclass(frozen=True)
class Variant:
    run: str
    features: str
    critic: str
    embedding: str
    members: tuple[str, ...]
    decoder: Choices
    sweep: bool = False

    @property
    def policies(self) -> list[str]:
        return [path for path in (self.run, *self.members) if path != NONE]

    @property
    def models(self) -> list[str]:
        return [path for path in (*self.policies, self.critic, self.embedding) if path != NONE]


@dataclass(frozen=True)
class Evaluation:
    split: Literal["val", "test"]
    metrics: tuple[Metric, ...]
    spice_jars: str = NONE

    @property
    def jars(self) -> Path | None:
        return None if self.spice_jars == NONE else Path(self.spice_jars)


@dataclass(frozen=True)
class LookaheadFigure:
    variant: str = "ren_full"
    photo: int | str = AUTO
    step: Count | Literal["auto"] = AUTO


@dataclass(frozen=True)
class GateFigure:
    variant: str = "ca_s3"
    photo: int | str = AUTO


@dataclass(frozen=True)
class Report:
    resamples: Annotated[int, Range(100, 20_000)] = 2000
    photos: Natural = 1000
    lookahead: LookaheadFigure = LookaheadFigure()
    gate: GateFigure = GateFigure()


@dataclass(frozen=True)
class Study:
    """The whole of `params.yaml`."""

    data: Data
    corpora: dict[str, Corpus]
    features: dict[str, Encoder]
    seeds: Seeds
    runs: dict[str, Run]
    variants: dict[str, Variant]
    eval: Evaluation
    headline: str
    report: Report
    precision: Precision = "float32"
    preset: str | None = None
