"""The checks in their order, and the verdict."""

import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import torch

from rlcap.errors import UserError
from rlcap.ingest.download.archives import kept_path, unpacked_folder
from rlcap.problems import first_few
from rlcap.runtime.device import is_host, require_precision, stage_device
from rlcap.runtime.precision import computing_in
from rlcap.scratch import scratch_folder
from rlcap.settings.encoders import ComputedFeatures
from rlcap.settings.params import PARAMS, read_yaml
from rlcap.settings.report import live_entries, orphans
from rlcap.settings.rules import Study, check_study
from rlcap.study.doctor.data import Survey, archive_size, survey
from rlcap.study.doctor.evaluation import SPICE_SECONDS_A_CAPTION, try_metric, try_variant
from rlcap.study.doctor.features import Encoded, try_encoder
from rlcap.study.doctor.findings import Findings, duration, gigabytes
from rlcap.study.doctor.machine import check_disks, check_memory
from rlcap.study.doctor.rehearsal import Rehearsal
from rlcap.study.doctor.schedule import longest_chain
from rlcap.study.doctor.training import Training
from rlcap.study.repro.local import Local

SAMPLE_ON_A_CPU, SAMPLE_ON_A_GPU = 200, 1000  # photos
BYTES_A_CAPTION = 2000  # of a stage's memory; see docs/performance.md
JAVA_BYTES = {"meteor": 2e9, "spice": 2e9}


def examine(jobs: int | None = None) -> Findings:
    """The study in the working directory. Raises `UserError` if it will not finish."""
    if not PARAMS.is_file():
        raise UserError(f"no {PARAMS} here; run this in a study, which `rlcap init` makes")
    doctor = Doctor(check_study(read_yaml(PARAMS), PARAMS), jobs)
    with tempfile.TemporaryDirectory() as name, computing_in("float32"):
        doctor.check_all(Path(name))
    doctor.conclude()
    return doctor


class Doctor(Findings):
    def __init__(self, study: Study, jobs: int | None) -> None:
        super().__init__()
        if left_out := orphans(study.runs, study.variants):
            self.assumptions.append(f"these build on a removed run, and stay as is: {left_out}")
        runs, variants = live_entries(study.runs, study.variants)
        self.study = replace(study, runs=runs, variants=variants)
        self.say(str(PARAMS), f"valid: {len(runs)} runs, {len(variants)} variants")
        local = Local(jobs, ())
        self.jobs, self.threads = local.jobs, local.threads
        self.say("rlcap repro", f"will run {local}")
        self.device = stage_device(is_pretrained=True)  # for the encoders
        self.disk: Counter[Path] = Counter()  # the bytes that each path will hold

    def check_all(self, temporary: Path) -> None:
        study, data = self.study, None
        with self.checking("device"):
            require_precision(study.precision, self.device)
        with self.checking("data"):
            data = self.check_data(temporary)
        scoring = self.check_metrics(data)
        if data is None:
            return
        rehearsal = Rehearsal(study, data, self.check_features(data, temporary), self.device)
        torch.set_num_threads(self.threads)
        self.check_runs(rehearsal)
        self.check_variants(rehearsal, scoring)
        with self.checking("memory"):
            java = max(JAVA_BYTES.get(metric, 0) for metric in scoring or [""])
            text = BYTES_A_CAPTION * data.photos() * data.captions_a_photo
            self.say("memory", check_memory(text + java, self.jobs))
        if self.device.type == "cuda":
            peak = gigabytes(torch.cuda.max_memory_allocated(self.device))
            self.say("GPU memory", f"{peak} at the peak, and the features too if they fit")
        with self.checking("disk"):
            self.say("disk", check_disks(self.disk))

    def check_data(self, temporary: Path) -> Survey:
        study, settings = self.study, self.study.data
        wanted = SAMPLE_ON_A_CPU if is_host(self.device) else SAMPLE_ON_A_GPU
        data = survey(settings, study.corpora, wanted, temporary)
        sizes = ", ".join(f"{size:,} {split}" for split, size in data.sizes.items())
        words = max((len(corpus.vocabulary.words) for corpus in data.corpora.values()), default=0)
        self.say("data", f"{settings.name}: {sizes} photos; {words:,} words")
        if data.is_invented:
            self.assumptions.append(
                f"{settings.name} is not downloaded yet, so photos and captions of its published "
                "shape stood in. `rlcap repro download` needs a network, and is not timed"
            )
            for archive in settings.archives:
                with self.checking("download"):
                    self.disk[kept_path(archive)] = size = archive_size(archive)
                    self.disk[unpacked_folder(settings.archives)] += size
                    self.say("download", f"{gigabytes(size)} from {archive.url}")
        return data

    def check_metrics(self, data: Survey | None) -> dict[str, float]:
        """Before the slow checks, since this fault would otherwise be the last to show."""
        settings = self.study.eval
        scoring: dict[str, float] = {}
        is_long = data is not None and data.is_long
        for metric in settings.metrics_of(*self.study.variants.values(), is_long=is_long):
            with self.checking(metric):
                scoring[metric] = try_metric(metric, settings.jars, data, settings.split)
                self.say(metric, "works")
        return scoring

    def check_features(self, data: Survey, temporary: Path) -> dict[str, Encoded]:
        encoded = {}
        for name, settings in self.study.features.items():
            with self.checking(stage := f"features@{name}"):
                made = try_encoder(settings, data, self.device, temporary / f"{name}.h5")
                encoded[name], size = made, int(data.photos() * made.bytes_a_photo)
                self.disk[Path(f"data/features/{name}.h5")] = size
                if isinstance(settings, ComputedFeatures):
                    self.disk[scratch_folder() / "features"] += size
                basis = f"{data.photos():,} photos of {duration(made.seconds_a_photo)}"
                self.project(stage, data.photos() * made.seconds_a_photo, basis)
        return encoded

    def check_runs(self, rehearsal: Rehearsal) -> None:
        training, seeds, checkpoints = Training(rehearsal), len(self.study.seeds), []
        for name, run in self.study.runs.items():
            if run.features in rehearsal.encoded:
                with self.checking(stage := f"train@{name}"):
                    trained = training(run)
                    self.disk[Path("models", name)] = seeds * trained.model_bytes
                    # A new checkpoint is written beside the last.
                    checkpoints.append((seeds + 1) * trained.checkpoint_bytes)
                    self.project(stage, seeds * trained.seconds, trained.basis)
        self.disk[scratch_folder() / "training"] = sum(sorted(checkpoints)[-self.jobs :])

    def check_variants(self, rehearsal: Rehearsal, scoring: dict[str, float]) -> None:
        study, data, parsing = self.study, rehearsal.survey, 0.0
        if "spice" in scoring:
            references = data.photos(study.eval.split) * data.captions_a_photo
            parsing = references * SPICE_SECONDS_A_CAPTION
            self.assumptions.append(
                f"SPICE parses a caption in {duration(SPICE_SECONDS_A_CAPTION)}, and the first "
                "variant parses the references for all"
            )
        for name, variant in study.variants.items():
            if all(f"train@{Path(model).name}" in self.seconds for model in variant.models):
                with self.checking(stage := f"evaluate@{name}"):
                    metrics = study.eval.metrics_of(variant, is_long=data.is_long)
                    own: dict[str, float] = {m: scoring[m] for m in metrics if m in scoring}
                    seconds, basis = try_variant(rehearsal, variant, own)
                    seconds *= len(variant.seed_groups(study.seeds))
                    if parsing and "spice" in own:
                        basis += f", {duration(parsing)} of parsing"
                        seconds, parsing = seconds + parsing, 0.0
                    self.project(stage, seconds, basis)

    def conclude(self) -> None:
        print()
        for text in self.assumptions:
            print(f"Assumed: {text}.")
        if self.faults:
            causes = (f"  {first_few(where)}: {cause}" for cause, where in self.faults.items())
            raise UserError("\n".join(["the study will not finish.", *causes]))
        chain, total = longest_chain(self.study, self.seconds), sum(self.seconds.values())
        longest = sum(self.seconds[stage] for stage in chain)
        print("The study will finish. From its start, by untrained networks of its sizes:")
        self.say("  in all", duration(total))
        self.say("  the longest chain", f"{duration(longest)}: {', '.join(chain)}")
        if self.jobs > 1:
            self.say(f"  {self.jobs} at a time", duration(max(longest, total / self.jobs)))
