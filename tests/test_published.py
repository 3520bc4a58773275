"""The published results follow from their captions, and their pages from the results."""

import json
import re
import shutil
from statistics import fmean

import pytest
import yaml

from publish import PUBLISHED, Study, copy_study, render_page
from rlcap.cli import main
from rlcap.files import read_json, read_text, write_json, write_text

COCO, FLICKR8K = PUBLISHED
each_study = pytest.mark.parametrize("folder", PUBLISHED, ids=lambda folder: folder.name)


def assert_rescored(folder, name, references, capsys, *more):
    main(["score", str(folder / "captions" / name), str(references), "--json", *more])
    scores, published = json.loads(capsys.readouterr().out), read_json(folder / "metrics" / name)
    assert len(scores) >= 6 and scores == pytest.approx({key: published[key] for key in scores})


@each_study
def test_each_file_of_metrics_has_its_captions(folder):
    captions, metrics = (
        {path.relative_to(folder / kind) for path in (folder / kind).rglob("*.json")}
        for kind in ("captions", "metrics")
    )
    assert captions and captions == metrics


# One of each kind: an ensemble of the seeds, a later seed, and a file from another study.
@pytest.mark.parametrize("name", ["best.json", "seed_2/ca_s3.json", "pretrained_rl_500.json"])
@pytest.mark.slow
def test_rlcap_score_gives_flickr8ks_published_metrics(real_data, tmp_path, capsys, name):
    references = tmp_path / "Flickr8k.token.txt"
    # Reading the other photos' references would take most of the time.
    photos = {each["image_id"] for each in read_json(FLICKR8K / "captions" / name)}
    lines = read_text(real_data / "flickr8k" / references.name).splitlines()
    write_text(references, "\n".join(line for line in lines if line.split("#")[0] in photos))
    # METEOR takes long to start, so one variant stands for all.
    meteor = ",meteor" if name == "best.json" and shutil.which("java") else ""
    metrics = f"bleu,rouge_l,cider{meteor}"
    assert_rescored(FLICKR8K, name, references, capsys, "--metrics", metrics)


@pytest.mark.parametrize("name", ["seed_2/ca_s3.json", "ren_full.json"])
@pytest.mark.slow
def test_rlcap_score_gives_cocos_published_metrics(real_data, capsys, name):
    references = real_data / "coco-boxes/dataset_coco.json.gz"
    objects = real_data / "coco-boxes/annotations/instances_val2014.json.gz"
    metrics = ["--metrics", "bleu,rouge_l,cider,chair", "--objects", str(objects)]
    assert_rescored(COCO, name, references, capsys, *metrics)


@pytest.mark.parametrize(("folder", "own_metric"), [(COCO, "chair_s"), (FLICKR8K, "siglip")])
def test_each_row_of_the_results_is_the_mean_of_its_seeds(folder, own_metric):
    repeated_on_coco = {"updown_xe", "updown", "ca_s1", "ca_s2", "ca_s3", "ca_s2_long"}
    study = Study(folder)
    assert list(study.results) == list(study.params["variants"])
    for name, variant in study.params["variants"].items():
        row, seeds = study.results[name], study.metrics(name)
        is_repeated = name in repeated_on_coco if folder == COCO else not variant.get("join_seeds")
        assert len(seeds) == (3 if is_repeated else 1)
        spice = ["spice"] if row["spice"] else []
        for key in ("bleu_4", "meteor", "rouge_l", "cider", own_metric, *spice):
            assert float(row[key]) == pytest.approx(fmean(seed[key] for seed in seeds), abs=1e-6)


@each_study
def test_the_page_is_what_the_result_files_give(folder):
    assert read_text(folder / "README.md") == render_page(folder)


def test_the_page_is_refused_once_a_verdict_contradicts_its_sentences(tmp_path):
    folder = shutil.copytree(COCO, tmp_path / COCO.name, ignore=lambda *_: ["captions"])
    claims = folder / "tables/claims.csv"
    write_text(claims, read_text(claims).replace(",holds,", ",reversed,"))
    with pytest.raises(ValueError, match="for 'holds', but it is 'reversed'"):
        render_page(folder)


@pytest.fixture
def study(tmp_path):
    study = tmp_path / "study"
    params = "data:\n  root: /my/photos  # where\nruns: {sl: {}}\n"
    params += "variants: {sl: {sweep: true, looks: [0.5]}}\n"
    write_text(study / "params.yaml", params)
    figures = [f"figures/{name}.png" for name in ("curves", "sweeps", "looks", "ren_figure_4")]
    for name in ("curves/sl.csv", "training/sl.json", "tables/a.md", "tables/a.tex", *figures):
        write_text(study / "reports" / name, name)
    seeds = [
        {"seed": n, "captions": [f"seed {n}"], "scores": {"cider": n}, "habits": {}, "looked": {}}
        for n in (4, 7)
    ]
    details = {"dataset": "flickr8k", "split": "test", "ids": ["a.jpg"], "seeds": seeds}
    details["validation"] = {"seeds": [{"scores": {"cider": n}} for n in (5, 8)]}
    write_json(study / "reports/details/sl.json", {"format": 1, **details})
    return study


def test_publishing_replaces_the_last_study_and_keeps_the_others_files(study, tmp_path):
    folder = tmp_path / "results"
    earlier = ("gone.png", "captions/gone.json", "captions/seed_1/sl.json")
    for name in (*earlier, "captions/best_500.json"):
        write_text(folder / name, "")
    copy_study(study, folder)
    found = {path.relative_to(folder).as_posix() for path in folder.rglob("*.*")}
    assert found == {
        *("params.yaml", "curves.png", "sweeps.png", "looks.png", "tables/a.md"),
        *("curves/sl.csv", "training/sl.json", "captions/best_500.json"),
        *("captions/sl.json", "captions/seed_7/sl.json"),
        *("metrics/sl.json", "metrics/seed_7/sl.json"),
    }
    assert read_json(folder / "captions/sl.json") == [{"image_id": "a.jpg", "caption": "seed 4"}]
    metrics = read_json(folder / "metrics/seed_7/sl.json")
    assert (metrics["cider"], metrics["val_cider"]) == (7, 8)
    assert yaml.safe_load(read_text(folder / "params.yaml"))["data"] == {"root": "none"}


@pytest.mark.parametrize("missing", ["figures/looks.png", "details/sl.json"])
def test_an_unfinished_study_replaces_nothing(study, tmp_path, missing):
    write_text(earlier := tmp_path / "results/captions/sl.json", "earlier")
    (study / "reports" / missing).unlink()
    with pytest.raises(FileNotFoundError, match=re.escape(missing)):
        copy_study(study, tmp_path / "results")
    assert read_text(earlier) == "earlier"
