"""Copy a finished study into docs/results/<its dataset>, and write every study's page.

Without a study, only the pages are written again, from the files that are there.
"""

import argparse
import csv
import re
import shutil
from collections import Counter
from pathlib import Path
from statistics import fmean
from typing import Any

import jinja2
import yaml

from rlcap.files import read_json, read_text, read_versioned, write_json, write_text
from rlcap.report.figures.curves import MEANINGS
from rlcap.report.results import DETAILS_FORMAT

HERE = Path(__file__).parent
PUBLISHED = (HERE / "coco_boxes", HERE / "flickr8k")
# Beside the curves: each figure, and the key that asks for it. The others show photos, not ours.
FIGURES = {"sweeps": "sweep", "looks": "looks"}
OTHER_STUDIES = re.compile(r"_\d+\.json$")  # docs/finetune.md's models, named for their photos


def copy_study(study: Path, folder: Path) -> None:
    reports, params = study / "reports", read_text(study / "params.yaml")
    plan = yaml.safe_load(params)
    copies = [f"curves/{run}.csv" for run in plan["runs"]]
    copies += [f"training/{run}.json" for run in plan["runs"]]
    copies += [f"tables/{p.name}" for p in (reports / "tables").iterdir() if p.suffix != ".tex"]
    sources = {name: reports / name for name in copies}
    asked = {key for each in plan["variants"].values() for key, value in each.items() if value}
    figures = ["curves", *(name for name, key in FIGURES.items() if key in asked)]
    sources |= {f"{name}.png": reports / f"figures/{name}.png" for name in figures}
    # Everything is read before anything is replaced, so an unfinished study changes nothing.
    contents = {name: path.read_bytes() for name, path in sources.items()}
    by_seed: dict[str, Any] = {}
    for variant in plan["variants"]:
        details = read_versioned(reports / f"details/{variant}.json", DETAILS_FORMAT)
        by_seed |= seed_files(variant, details)

    for path in [*folder.glob("*/*"), *folder.glob("*.png")]:
        if path.is_dir():
            shutil.rmtree(path)
        elif not OTHER_STUDIES.search(path.name):
            path.unlink()
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    for name, value in by_seed.items():
        write_json(folder / name, value)
    write_text(folder / "params.yaml", re.sub(r"(?m)^(  root:) [^#\n]*", r"\1 none  ", params))


def seed_files(variant: str, details: dict[str, Any]) -> dict[str, Any]:
    """Each seed's captions and their metrics. The first seed's have no folder of their own."""
    ids = details["ids"]
    files: dict[str, Any] = {}
    where = {"dataset": details["dataset"], "split": details["split"], "images": len(ids)}
    for place, seed in enumerate(details["seeds"]):
        name = f"seed_{seed['seed']}/{variant}.json" if place else f"{variant}.json"
        pairs = zip(ids, seed["captions"], strict=True)
        files[f"captions/{name}"] = [{"image_id": i, "caption": c} for i, c in pairs]
        on_val = {"val_cider": details["validation"]["seeds"][place]["scores"]["cider"]}
        files[f"metrics/{name}"] = where | seed["scores"] | seed["habits"] | seed["looked"] | on_val
    return files


class Study:
    """A published study, as the templates see it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.params = yaml.safe_load(read_text(folder / "params.yaml"))
        self.runs = list(self.params["runs"])
        self.results = {row["variant"]: row for row in self.table("results")}
        self.claims = {row["id"]: row for row in self.table("claims")}
        self.changes = {row["id"]: row for row in self.table("changes")}

    def table(self, name: str) -> list[dict[str, str]]:
        return list(csv.DictReader(read_text(self.folder / f"tables/{name}.csv").splitlines()))

    def rests_on(self, verdict: str, *ids: str) -> str:
        """A template's sentences name the verdicts that they rest on, and fail on any other."""
        for claim in ids:
            if (found := (self.claims | self.changes)[claim]["verdict"]) != verdict:
                raise ValueError(
                    f"{self.folder.name}: a page takes {claim} for '{verdict}', but it is '{found}'"
                )
        return ""

    def by_seed(self, kind: str, variant: str) -> list[Any]:
        folder, name = self.folder / kind, f"{variant}.json"
        return [read_json(path) for path in (folder / name, *sorted(folder.glob(f"*/{name}")))]

    def metrics(self, variant: str) -> list[dict[str, Any]]:
        return self.by_seed("metrics", variant)

    def share_picked(self, ensemble: str, members: str) -> float:
        """Of the photos, those for which the ensemble's caption is also one of its members'."""
        captions = self.by_seed("captions", ensemble) + self.by_seed("captions", members)
        return fmean(joint in alone for joint, *alone in zip(*captions, strict=True))

    def gains(self, variant: str, over: str) -> list[float]:
        """In CIDEr, seed by seed."""
        pairs = zip(self.metrics(variant), self.metrics(over), strict=True)
        return [ours["cider"] - theirs["cider"] for ours, theirs in pairs]

    def training(self, run: str) -> list[dict[str, Any]]:
        """Each seed's."""
        summary = read_json(self.folder / f"training/{run}.json")
        return list(summary["seeds"].values()) if "seeds" in summary else [summary]

    def idle_runs(self) -> Counter[str]:
        """How many of each run's seeds kept the weights that they began with."""
        return Counter(run for run in self.runs for s in self.training(run) if not s["best_epoch"])


def render_page(folder: Path) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(HERE), undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters["mean"] = lambda seeds, key: fmean(seed[key] for seed in seeds)
    environment.filters["show"] = lambda value, spec=".3f": (
        format(float(value), spec) if value else ""
    )
    template = environment.get_template(f"{folder.name}.md.jinja")
    flickr8k = Study(HERE / "flickr8k")
    return template.render(study=Study(folder), flickr8k=flickr8k, meanings=MEANINGS.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path, nargs="?", help="a folder with params.yaml and reports")
    if study := parser.parse_args().study:
        copy_study(study, HERE / yaml.safe_load(read_text(study / "params.yaml"))["data"]["name"])
    for folder in PUBLISHED:
        write_text(folder / "README.md", render_page(folder))
