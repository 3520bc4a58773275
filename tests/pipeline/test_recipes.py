"""The commands of docs/experiments.md as they stand there, on the entries that they name."""

import csv
import json
import re
from pathlib import Path

import dvc.api
import pytest

from support.study import PROJECT, TINY_DEMO, Study, recipes, stages_run, stages_started


def test_the_tutorial_repeats_only_commands_that_are_run_here():
    lines = [line for block in recipes("docs/tutorial.md") for line in block.splitlines()]
    quoted = {
        line for line in lines if re.match("dvc (exp|metrics|plots)|git |rlcap compare", line)
    }
    assert quoted and quoted <= set("".join(recipes("docs/experiments.md")).splitlines())


@pytest.mark.slow
def test_every_recipe(tmp_path):
    # As recipes, since the page's `-S` relies on which keys stand on a run's line.
    rows = "ren_full", "ca_s2", "ca_s3", "runs.best"
    study = Study(tmp_path / "study", "demo", *TINY_DEMO, only=rows)
    study.build()  # and no commit: the lock and the reports are as new as `rlcap init` leaves them
    study.environment["PYTHONPATH"] = str(PROJECT / "tests/support/audit")
    study.environment["AUDIT_LOG"] = str(tmp_path / "audit.jsonl")
    done = {block: study.run("bash", "-ec", block) for block in recipes("docs/experiments.md")}

    def of(words):
        (found,) = (result for block, result in done.items() if words in block)
        return found

    def shown(experiment, path):
        return dvc.api.read(f"reports/{path}", repo=str(study.folder), rev=experiment)

    def stored(experiment, path):
        return json.loads(shown(experiment, f"{path}.json"))

    def logged(experiment, run):
        """The figures of the run's last epoch."""
        *_, last = csv.DictReader(shown(experiment, f"curves/{run}.csv").splitlines())
        return {key: float(value) for key, value in last.items() if value}

    assert (
        json.loads(study.run("git", "show", "HEAD:reports/headline.json").stdout)["split"] == "val"
    )
    for block, runs in (("blind", ["train@ca_s3"]), ("mixed", ["train@ca_s2", "train@ca_s3"])):
        assert [s for s in stages_run(of(f"--name {block}")) if "train" in s] == runs
    assert sorted(stages_started(of("rlcap remove"))) == ["cards", "report"]  # a model has gone
    assert stored("blind", "training/ca_s3")["best_epoch"] > 0  # so its model is never the base's
    assert "ca_s3.csv" in (study.folder / "dvc_plots/index.html").read_text(encoding="utf-8")
    assert stages_run(of("--name fixed")) == ["evaluate@ren_full", "report"]
    base = study.run("git", "rev-parse", ":/Run the demo").stdout.strip()  # before the removal
    compared = {"blind": "headline", "mixed": "headline", "fixed": "validation/ren_full"}
    for block, path in compared.items():
        scores = stored(base, path)["cider"], stored(block, path)["cider"]
        said = of(f"--name {block}").stdout
        is_shown = re.search(r"(CIDEr|ca_s3) +{:.3f} +{:.3f} ".format(*scores), said)
        assert is_shown or scores[0] == scores[1]
        assert " changed" in said and "No record" not in said  # of a revision's training
    assert "A: ca_s2\nB: ca_s3" in of("compare ca_s2 ca_s3").stdout
    for name, cause in (("mixd", "is no file, variant"), ("HEAD:greedy", "has no reports/details")):
        assert cause in study.run("rlcap", "compare", "ca_s3", name, succeeds=False).stderr
    assert len(re.findall(r"\[grid-\d\] +\d\.\d+", of("--name grid").stdout)) == 2
    readable = of("dvc dag").stdout
    assert '"train@ca_s1" -> "train@ca_s2"' in readable and "[blind]" in readable
    assert max(map(len, readable.splitlines())) <= 120
    assert stages_run(of("--name greedy")) == ["evaluate@greedy", "report"]
    assert stages_run(of("--name critic")) == ["train@critic", "evaluate@steered", "report"]
    assert stages_run(of("--name fewer")) == ["report"]

    # Each setting reached the results. A grid's first point has the base's reward and baseline.
    mixed = logged("mixed", "ca_s3")
    assert mixed["a2_baseline"] == pytest.approx(mixed["a2_reward"], abs=1e-4)  # leave-one-out
    both, in_turns = (logged(f"grid-{number}", "ca_s3") for number in (1, 2))
    assert both["a2_baseline"] != pytest.approx(both["a2_reward"], abs=1e-4)
    assert both["loss"] != in_turns["loss"] and mixed["a2_reward"] > in_turns["a2_reward"]
    assert "policy_weight" not in stored("fixed", "metrics/ren_full")
    assert "policy_weight" in stored(base, "metrics/ren_full")
    assert stored("greedy", "metrics/greedy")["cider"] > 0.5
    steered = stored("critic", "headline")
    assert steered["variant"] == "steered" and steered["policy_weight"] in (0.4, 0.7, 1)
    ran = stages_run(of("--name bleu"))  # a run that does not help is not scored again
    assert ran[:4] == ["train@tuned", "evaluate@tuned", "report", "train@tuned"]
    assert set(ran[4:]) <= {"evaluate@tuned", "report"}
    with (study.folder / "reports/curves/tuned.csv").open(encoding="utf-8") as file:
        *_, plain = csv.DictReader(file)
    assert logged("bleu", "tuned")["reward"] > float(plain["reward"])

    assert "seed 1, epoch" in of("--name seeds").stderr
    assert "seed 0, epoch" not in of("--name seeds").stderr
    assert stored("seeds", "captions/ca_s3/seed_0") != stored("seeds", "captions/ca_s3/seed_1")
    first, second = stored("seeds", "metrics/ca_s3")["seeds"].values()
    assert first.items() <= study.json("reports/metrics/ca_s3.json").items() and first != second
    assert "up to date" in of("dvc pull").stdout
    for path in ("reports/index.html", "models/ca_s3/weights.safetensors"):
        assert (tmp_path / "rlcap-copy" / path).read_bytes() == (study.folder / path).read_bytes()

    lines = (tmp_path / "audit.jsonl").read_text(encoding="utf-8").splitlines()
    elsewhere = [a for a in map(json.loads, lines) if Path(a["folder"]) != study.folder]
    assert elsewhere and all(m.startswith(a["folder"]) for a in elsewhere for m in a["modules"])
