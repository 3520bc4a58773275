"""The live curves, read back as DVC and TensorBoard read them."""

import csv
from dataclasses import replace

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rlcap.settings.runs import RUNS
from rlcap.study.git import git
from rlcap.training.live import live_curves
from rlcap.training.loop import train
from support import synthetic
from support.study import PARAMS

RUNS_OF_THE_DEMO = {name: RUNS.choose(run) for name, run in PARAMS["runs"].items()}
RUN = replace(RUNS_OF_THE_DEMO["updown"], epochs=2, batch_size=3)


def in_dvc(folder, name):
    with (folder / f"plots/metrics/{name}.tsv").open(encoding="utf-8") as file:
        return [
            (int(row["step"]), float(row[name])) for row in csv.DictReader(file, delimiter="\t")
        ]


def test_points_appear_at_once_and_a_resumed_run_has_each_once(tmp_path, monkeypatch):
    monkeypatch.setenv("RLCAP_SCRATCH", str(tmp_path / "scratch"))
    monkeypatch.chdir(tmp_path)
    git(tmp_path, "init")  # as `rlcap init` leaves a study if Git does not know the user
    (tmp_path / ".dvc").mkdir()
    data = synthetic.dataset(tmp_path / "store.h5", 10, regions=3, dim=6, words=6, max_length=5)
    folder, losses = tmp_path / "live/run", {}

    def attempt(stop_at=None):
        task = synthetic.task(RUNS_OF_THE_DEMO, "updown", data)

        def objective(batch, progress):
            if progress.clock.step == stop_at:
                assert [step for step, _ in in_dvc(folder, "loss")] == [1, 2, 3, 4, 5, 6]
                raise KeyboardInterrupt
            loss = task.objective(batch, progress)
            losses[progress.clock.step + 1] = loss.value.item()
            return loss

        with live_curves(folder, "") as show:
            watched = replace(task, objective=objective)
            return train(watched, data, RUN, tmp_path / "checkpoint", "run", show=show)

    with pytest.raises(KeyboardInterrupt):
        attempt(stop_at=6)  # two steps after the checkpoint
    history = attempt()
    assert in_dvc(folder, "loss") == list(losses.items()) and len(losses) == 8
    assert in_dvc(folder, "val_cider") == [(row["step"], row["score"]) for row in history.curve]

    board = EventAccumulator(str(tmp_path / "scratch/tensorboard/workspace/run")).Reload()
    for name in ("loss", "reward", "val_cider"):
        found = {event.step: event.value for event in board.Scalars(name)}
        assert len(found) == len(board.Scalars(name))
        assert found == pytest.approx(dict(in_dvc(folder, name)))
    shown = board.Tensors("captions/text_summary")[-1].tensor_proto.string_val[0].decode()
    assert f"    0: {history.points[-1]['captions']['0']}" in shown
    assert (folder / "plots/images/captions.png").is_file()
