"""A run that diverges or collapses is stopped, and one that is only young or unlucky is not."""

import csv
from dataclasses import replace

import pytest

from rlcap.errors import UserError
from rlcap.settings.base import build
from rlcap.settings.params import read_yaml
from rlcap.settings.recipes import expand_recipes
from rlcap.settings.runs import AnyRun
from rlcap.training.collapse import collapse
from rlcap.training.history import History
from rlcap.training.loop import train
from rlcap.training.validation import ValidationResult
from support import synthetic
from support.study import PARAMS, PROJECT

RUNS = build(dict[str, AnyRun], PARAMS["runs"], "runs")
SOUND = [f"a dog on a sofa by lamp {n}" for n in range(20)]
ALIKE, EMPTY, STUTTERS = ["a man on a table"] * 20, [""] * 20, ["a a a a"] * 11 + SOUND[:9]
LONG = [" ".join(SOUND[:9])] * 20  # long captions repeat whole sentences, and still count


@pytest.fixture
def data(tmp_path):
    return synthetic.dataset(tmp_path / "store.h5", 10, regions=3, dim=6, words=6, max_length=5)


@pytest.fixture
def outcome(data, tmp_path):
    def run(name, *validations, batch_size=1):
        """Epochs of ten steps, with these scores and captions. Why it stopped, if it did."""
        found = (
            ValidationResult({"score": score}, {}, captions) for score, captions in validations
        )
        task = replace(synthetic.task(RUNS, name, data), validation=lambda _: next(found))
        settings = replace(RUNS[name], epochs=len(validations) - 1, batch_size=batch_size, lr=1e-4)
        try:
            train(task, data, settings, tmp_path / "checkpoint", name)
        except UserError as error:
            return str(error)
        return None

    return run


@pytest.mark.parametrize("name", ["sl", "ca_s1", "updown_xe", "best"])
def test_a_rate_far_too_high_is_stopped_within_a_few_steps(data, tmp_path, name):
    runs = RUNS | {name: replace(RUNS[name], batch_size=1, warmup=0.0)}
    train(synthetic.task(runs, name, data), data, replace(runs[name], epochs=2), tmp_path / "a", "")
    run = replace(runs[name], lr=100 * runs[name].lr)
    with pytest.raises(UserError, match=r"diverged at step \d: the loss is .* try a lower lr"):
        train(synthetic.task(runs, name, data), data, run, tmp_path / "b", name)


@pytest.mark.parametrize(
    ("name", "validations", "cause"),
    [
        ("ca_s2", [(0.9, SOUND), (0, STUTTERS), (0, EMPTY)], 'epoch 1: .*11 of its 20 .*"a a a a"'),
        (
            "ca_s2",
            [(0.9, SOUND), (1, SOUND), (0.04, ALIKE * 5)],
            "epoch 2: .* from 1.000 to 0.040;",
        ),
        ("ca_sparse", [(0.9, SOUND[:3]), (0, EMPTY[:3])], "3 of its 3 captions are empty"),
        ("sl", [(0, EMPTY), *[(0.01, STUTTERS)] * 5], "not learnt in 50 steps: .* repeat"),
        ("sl", [(0, EMPTY), *[(0.3, EMPTY[:11] + SOUND[:9])] * 4, (0.4, EMPTY)], "are empty"),
        ("sl", [(0, EMPTY), *[(0, SOUND)] * 5], "better than its random start"),
        ("value", [(-66, ()), *[(-63, ())] * 5], "worse than a constant"),
    ],
)
def test_a_collapse_is_stopped_with_its_cause(outcome, name, validations, cause):
    with pytest.raises(UserError, match=cause):
        raise UserError(outcome(name, *validations))


@pytest.mark.parametrize(
    ("name", "validations"),
    [
        ("sl", [(0.001, STUTTERS), (0, EMPTY), (0.07, ALIKE), (0, EMPTY), (0, EMPTY), (1, SOUND)]),
        ("sl", [(0, EMPTY), *[(0.1, ALIKE)] * 5]),  # as on X-rays, most of which are normal
        ("sl", [(0, EMPTY), *[(0.1, LONG)] * 5]),
        ("ca_s2", [(0.9, SOUND), *[(0.4, SOUND)] * 5]),  # it keeps its parent's weights
        ("sl", [(0, EMPTY), (0.5, SOUND), (0.04, SOUND)]),  # one caption had hit its reference
        ("value", [(-66, ()), (-9, ()), *[(-0.1, ())] * 4]),
    ],
)
def test_a_slow_start_or_a_poor_result_is_not(outcome, name, validations):
    assert outcome(name, *validations) is None


def test_a_run_that_writes_nothing_for_long_does_not_go_on_to_its_end(outcome, monkeypatch):
    monkeypatch.setattr("rlcap.training.collapse.PATIENCE", 20)
    assert "has not learnt in 20 steps" in outcome("sl", *[(0, EMPTY)] * 9)


def test_a_trial_of_a_few_steps_ends_and_says_what_it_wrote(outcome, capsys):
    assert outcome("sl", (0, EMPTY), (0, EMPTY)) is None
    assert "too short a run to learn: 20 of its 20 captions are empty" in capsys.readouterr().err


def test_few_steps_on_many_photos_are_no_trial(outcome):
    said = outcome("sl", (0.01, SOUND), *[(0, SOUND)] * 6, batch_size=100)
    assert "not learnt in 6 steps: no epoch validated better than its random start" in said


def test_no_published_run_would_have_been_stopped():
    study, judged = PROJECT / "docs/results/flickr8k", 0
    runs = expand_recipes(read_yaml(study / "params.yaml"))["runs"]
    for name, run in build(dict[str, AnyRun], runs, "").items():
        with (study / f"curves/{name}.csv").open(encoding="utf-8") as file:
            curve = [{k: float(v) for k, v in row.items() if v} for row in csv.DictReader(file)]
        for epoch in range(1, len(curve)):
            best = max(range(epoch + 1), key=lambda row: curve[row]["score"])
            history = History(int(curve[epoch]["step"]), curve[: epoch + 1], best)
            assert collapse(history, run, 1000 * ("val_words" in curve[0]), None) is None
            judged += 1
    assert judged > 100
