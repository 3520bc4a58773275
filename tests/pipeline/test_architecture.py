"""The examples of docs/architecture.md, as they stand there: each is one file and one line."""

import csv
import re
import textwrap

import pytest

from support.study import PROJECT, TINY_DEMO, Study, recipes

pytestmark = pytest.mark.slow


def test_the_example_policy_learns_and_then_earns_the_example_reward(tmp_path):
    study = Study(tmp_path, "demo", *TINY_DEMO)
    page = (PROJECT / "docs/architecture.md").read_text(encoding="utf-8")
    steps = re.findall(r"^\d\. [^\n]*`(lib/\S+)`.*?```python\n(.*?) *```", page, re.S | re.M)
    reward, weight, policy, architecture = ((path, textwrap.dedent(code)) for path, code in steps)
    for path, code in (policy, reward):
        (tmp_path / path).write_text(code)
    for (path, line), before in ((architecture, '    "lstm": ('), (weight, "    bleu: Weight")):
        assert line.count("\n") == 1
        study.edit(path, before, f"    {line}{before}")

    with_reward, with_policy = recipes("docs/architecture.md")
    study.run("bash", "-ec", with_policy.replace("--recipe", "batch_size=4 --recipe"))
    with_reward = with_reward.replace("--parent sl", "--parent gru lr=0.003")
    done = study.run("bash", "-ec", with_reward.replace("reward.", "reward.cider=0 reward."))
    assert "A: plain\nB: varied" in done.stdout
    assert study.json("models/gru/model.json")["networks"]["policy"]["architecture"] == "gru"
    assert study.json("reports/metrics/gru.json")["cider"] > 0.5
    with (tmp_path / "reports/curves/varied.csv").open(encoding="utf-8") as file:
        _, *rewards = (row["reward"] for row in csv.DictReader(file))
    assert 0.25 < float(rewards[0]) < float(rewards[1]) <= 0.5
