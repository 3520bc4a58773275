"""The checks in their order, and the verdict."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import torch

from rlcap.errors import UserError
from rlcap.ingest.download.archives import kept_path, remote_size, unpacked_folder
from rlcap.metrics.base import load_metric
from rlcap.models.model import stored_files
from rlcap.problems import first_few
from rlcap.runtime.device import require_precision, stage_device
from rlcap.scratch import scratch_folder
from rlcap.settings.encoders import BottomUpFeatures, ComputedFeatures
from rlcap.settings.params import PARAMS, read_yaml
from rlcap.settings.report import orphans, without_orphans
from rlcap.settings.rules import Study, check_study
from rlcap.study.doctor.data import DataSummary, summarise_data
from rlcap.study.doctor.evaluation import try_variant
from rlcap.study.doctor.features import try_features
from rlcap.study.doctor.findings import Findings, duration, gigabytes
from rlcap.study.doctor.machine import check_disks, check_memory
from rlcap.study.doctor.metrics import SPICE_SECONDS_PER_CAPTION, is_timed_apart, try_metric
from rlcap.study.doctor.scratch_study import ScratchStudy, link_study, stage_graph
from rlcap.study.doctor.training import RunTrials
from rlcap.study.objects import check_objects
from rlcap.study.repro.local import Local

T = TypeVar("T")

BYTES_PER_CAPTION = 2000  # of a stage's memory; see docs/performance.md
JAVA_BYTES = {"meteor": 2e9, "spice": 2e9}


def examine(jobs: int | None = None, targets: Sequence[str] = ()) -> Findings:
    """The study in the working directory. Raises `UserError` if it will not finish."""
    for path in (PARAMS, Path("dvc.yaml")):
        if not path.is_file():
            raise UserError(f"no {path} here; run this in a study, which `rlcap init` makes")
    study = check_study(read_yaml(PARAMS), PARAMS)
    with TemporaryDirectory(prefix="doctor-", dir=scratch_folder().absolute()) as name:
        link_study(folder := Path(name))
        doctor = Doctor(study, stage_graph(folder, targets), jobs)
        doctor.check_all(folder)
    if doctor.disk:  # once the scratch study's models are gone
        with doctor.checking("disk"):
            doctor.say("disk", check_disks(doctor.disk))
    doctor.conclude(targets)
    return doctor


class Doctor(Findings):
    def __init__(self, study: Study, needs: Mapping[str, Sequence[str]], jobs: int | None) -> None:
        """`needs` has the stages to check, each after those that it needs."""
        super().__init__()
        if left_out := orphans(study.runs, study.variants):
            self.assumptions.append(f"these build on a removed run, and stay as is: {left_out}")
        runs, variants = without_orphans(study.runs, study.variants)
        self.study, self.needs = replace(study, runs=runs, variants=variants), needs
        self.say(str(PARAMS), f"valid: {len(runs)} runs, {len(variants)} variants")
        local = Local(jobs, ())
        self.jobs = local.jobs
        self.say("rlcap repro", f"will run {local}")
        self.device = stage_device(is_pretrained=True)
        self.disk: Counter[Path] = Counter()  # the bytes that each path will hold
        self.step_seconds: dict[str, float] = {}  # by run

    def check_all(self, folder: Path) -> None:
        data = None
        with self.checking("device"):
            require_precision(self.study.precision, self.device)
        with self.checking("data"):
            data = self.check_data(folder / ".data")
        with self.checking("objects"):
            check_objects(self.study)
        scoring = self.check_metrics(data)
        if data is None:
            return
        scratch = ScratchStudy(folder, data, self.device.type == "cuda")
        self.check_features(scratch)
        self.check_runs(scratch)
        self.check_variants(scratch, scoring)
        with self.checking("memory"):
            java = max((JAVA_BYTES.get(metric, 0) for metric in scoring), default=0)
            text = BYTES_PER_CAPTION * data.photos() * data.captions_per_photo
            self.say("memory", check_memory(text + java, self.jobs))
        if scratch.on_gpu:
            peak = gigabytes(torch.cuda.max_memory_allocated(self.device))
            self.say("GPU memory", f"{peak} at the peak, and the features too if they fit")

    def check_data(self, folder: Path) -> DataSummary:
        settings = self.study.data
        data = summarise_data(settings, self.study.corpora, folder)
        sizes = ", ".join(f"{size:,} {split}" for split, size in data.sizes.items())
        words = max((len(corpus.vocabulary.words) for corpus in data.corpora.values()), default=0)
        self.say("data", f"{settings.name}: {sizes} photos; {words:,} words")
        if data.is_synthetic:
            self.assumptions.append(
                f"{settings.name} is not downloaded yet, so photos and captions of its published "
                "shape stood in. `rlcap repro download` needs a network, and is not timed"
            )
            for archive in settings.archives:
                with self.checking("download"):
                    path = kept_path(archive)
                    size = path.stat().st_size if path.exists() else remote_size(archive.url)
                    self.disk[path] = size
                    self.disk[unpacked_folder(settings.archives)] += size
                    self.say("download", f"{gigabytes(size)} from {archive.url}")
        return data

    def check_metrics(self, data: DataSummary | None) -> dict[str, float]:
        """Returns the seconds of those that `try_variant` leaves out."""
        settings, scoring = self.study.eval, {}
        variants = [
            v for name, v in self.study.variants.items() if f"evaluate@{name}" in self.needs
        ]
        photos, is_long = (data.photos(settings.split), data.is_long) if data else (0, False)
        for metric in settings.metrics_of(*variants, is_long=is_long) if variants else ():
            with self.checking(metric):
                scoring[metric] = try_metric(metric, settings.jars, photos)
                self.say(metric, "works")
        return {metric: seconds for metric, seconds in scoring.items() if is_timed_apart(metric)}

    def check_features(self, scratch: ScratchStudy) -> None:
        photos = scratch.data.photos()
        for stage, name, settings in self.ready_stages("features", self.study.features):
            with self.checking(stage):
                seconds, size = try_features(scratch, name, settings)
                self.disk[Path(f"data/features/{name}.h5")] = int(photos * size)
                if isinstance(settings, ComputedFeatures):
                    self.disk[scratch_folder() / "features"] += int(photos * size)
                elif isinstance(settings, BottomUpFeatures):
                    self.disk[scratch_folder() / "imports"] += int(photos * size)
                self.project(stage, photos * seconds, f"{photos:,} photos of {duration(seconds)}")

    def check_runs(self, scratch: ScratchStudy) -> None:
        data, checkpoints = scratch.data, []
        trials = RunTrials(scratch, self.study.precision)
        for stage, name, run in self.ready_stages("train", self.study.runs):
            with self.checking(stage):
                cost, seeds = trials.cost(name, run), len(self.study.seeds_of(name))
                size = sum(path.stat().st_size for path in stored_files(cost.model))
                self.disk[Path("models", name)], self.step_seconds[name] = seeds * size, cost.step
                # The weights, the best ones, Adam's two moments, and perhaps an average. A new
                # checkpoint is written before the last is deleted.
                checkpoints.append((seeds + 1) * (4 + (run.average > 0)) * size)
                photos = data.photos(*data.corpora[run.corpus].splits)
                steps = run.epochs * math.ceil(photos / run.batch_size)
                validation = data.photos("val") * ((run.epochs + 1) * cost.validation + cost.tuning)
                basis = f"{steps:,} steps of {duration(cost.step)}, and {duration(validation)}"
                seconds = seeds * (steps * cost.step + validation)
                self.project(stage, seconds, f"{basis} of validation")
        self.disk[scratch_folder() / "training"] = sum(sorted(checkpoints)[-self.jobs :])

    def check_variants(self, scratch: ScratchStudy, scoring: Mapping[str, float]) -> None:
        study, data, parsing = self.study, scratch.data, 0.0
        if "spice" in scoring:
            references = data.photos(study.eval.split) * data.captions_per_photo
            parsing = references * SPICE_SECONDS_PER_CAPTION
            self.assumptions.append(
                f"SPICE parses a caption in {duration(SPICE_SECONDS_PER_CAPTION)}, and the first "
                "variant parses the references for all"
            )
        for stage, name, variant in self.ready_stages("evaluate", study.variants):
            with self.checking(stage):
                step = self.step_seconds[Path(variant.run).name]
                seconds, scorings = try_variant(scratch, study, name, step)
                basis = f"{duration(seconds)} of decoding and quick metrics"
                metrics = [each for each in study.eval.metrics_of(variant) if each in scoring]
                for metric in metrics:
                    more = scoring[metric] * (1 if load_metric(metric).slow else scorings)
                    seconds, basis = seconds + more, f"{basis}, {duration(more)} of {metric}"
                seconds *= len(variant.seed_groups(study.seeds_of(*variant.models)))
                if parsing and "spice" in metrics:
                    basis += f", {duration(parsing)} of parsing"
                    seconds, parsing = seconds + parsing, 0.0
                self.project(stage, seconds, basis)

    def ready_stages(self, group: str, entries: Mapping[str, T]) -> Iterator[tuple[str, str, T]]:
        """The group's stages with their names and settings, except those after a failed one."""
        for stage, needs in self.needs.items():
            name = stage.removeprefix(f"{group}@")
            needed = {each for each in needs if each.startswith(("features@", "train@"))}
            if name != stage and name in entries and needed <= self.seconds.keys():
                yield stage, name, entries[name]

    def conclude(self, targets: Sequence[str]) -> None:
        print()
        for text in self.assumptions:
            print(f"Assumed: {text}.")
        subject = "this part of the study" if targets else "the study"
        if self.faults:
            causes = (f"  {first_few(where)}: {cause}" for cause, where in self.faults.items())
            raise UserError("\n".join([f"{subject} will not finish.", *causes]))
        verdict = f"{subject.capitalize()} will finish."
        print(f"{verdict} From its start, by untrained networks of its sizes:")
        chain, total = self.longest_chain(), sum(self.seconds.values())
        longest = sum(chain.values())
        self.say("  in all", duration(total))
        self.say("  the longest chain", f"{duration(longest)}: {', '.join(chain)}")
        if self.jobs > 1:
            self.say(f"  {self.jobs} at a time", duration(max(longest, total / self.jobs)))

    def longest_chain(self) -> dict[str, float]:
        """The critical path, with each stage's seconds. No number of cores or GPUs shortens it."""

        def longest(chains: Iterable[dict[str, float]]) -> dict[str, float]:
            return max(chains, key=lambda chain: sum(chain.values()), default={})

        ending_in: dict[str, dict[str, float]] = {}
        for stage, needs in self.needs.items():
            own = {stage: self.seconds[stage]} if stage in self.seconds else {}
            ending_in[stage] = longest(ending_in[each] for each in needs) | own
        return longest(ending_in.values())
