"""Copy a finished flickr8k_published study into docs/results/flickr8k, and write its page.

Without a study, only the page is written again, from the files that are there.
"""

import argparse
import csv
import re
import shutil
from pathlib import Path
from statistics import fmean
from typing import Any

import jinja2
import yaml

from rlcap.files import read_json, read_text, read_versioned, write_json, write_text
from rlcap.report.results import DETAILS_FORMAT

HERE = Path(__file__).parent
PUBLISHED = HERE / "flickr8k"
FIGURES = ("curves", "sweeps", "looks")  # the others show Flickr's photos, which are not ours
OTHER_STUDIES = re.compile(r"_\d+\.json$")  # docs/finetune.md's models, named for their photos


def copy_study(study: Path, folder: Path) -> None:
    reports, params = study / "reports", read_text(study / "params.yaml")
    plan = yaml.safe_load(params)
    copies = [f"curves/{run}.csv" for run in plan["runs"]]
    copies += [f"training/{run}.json" for run in plan["runs"]]
    copies += [f"tables/{p.name}" for p in (reports / "tables").iterdir() if p.suffix != ".tex"]
    sources = {name: reports / name for name in copies}
    sources |= {f"{name}.png": reports / f"figures/{name}.png" for name in FIGURES}
    # Everything is read before anything is replaced, so an unfinished study changes nothing.
    contents = {name: path.read_bytes() for name, path in sources.items()}
    by_seed: dict[str, Any] = {}
    for variant in plan["variants"]:
        details = read_versioned(reports / f"details/{variant}.json", DETAILS_FORMAT)
        by_seed |= seed_files(variant, details)

    for path in list(folder.glob("*/*")):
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
        files[f"metrics/{name}"] = where | seed["scores"] | seed["habits"] | seed["looked"]
    return files


def render_page(folder: Path) -> str:
    """The template's sentences name the verdicts that they rest on, and fail on any other."""

    def table(name: str, key: str) -> dict[str, dict[str, str]]:
        rows = csv.DictReader(read_text(folder / f"tables/{name}.csv").splitlines())
        return {row[key]: row for row in rows}

    def rests_on(verdict: str, *ids: str) -> str:
        for claim in ids:
            if (found := verdicts[claim]) != verdict:
                raise ValueError(f"the page takes {claim} for '{verdict}', but it is '{found}'")
        return ""

    def training(run: str) -> list[dict[str, Any]]:
        return list(read_json(folder / f"training/{run}.json")["seeds"].values())

    def mean(key: str, seeds: list[dict[str, Any]]) -> float:
        return fmean(seed[key] for seed in seeds)

    claims, changes = table("claims", "id"), table("changes", "id")
    verdicts = {name: row["verdict"] for name, row in (claims | changes).items()}
    environment = jinja2.Environment(undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["show"] = lambda value, spec=".3f": (
        format(float(value), spec) if value else ""
    )
    return environment.from_string(read_text(HERE / "flickr8k.md.jinja")).render(
        results=table("results", "variant"),
        claims=claims,
        changes=changes,
        runs=list(yaml.safe_load(read_text(folder / "params.yaml"))["runs"]),
        metrics=lambda name: [read_json(p) for p in folder.glob(f"metrics/**/{name}.json")],
        training=training,
        mean=mean,
        rests_on=rests_on,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path, nargs="?", help="a folder with params.yaml and reports")
    if study := parser.parse_args().study:
        copy_study(study, PUBLISHED)
    write_text(PUBLISHED / "README.md", render_page(PUBLISHED))
