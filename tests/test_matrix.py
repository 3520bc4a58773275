"""Every policy with every objective, reward and decoder, from the settings to the captions."""

from dataclasses import asdict
from pathlib import Path
from typing import get_args

import pytest
import torch

from rlcap.config import NONE, Method, PolicyName
from rlcap.data.prepared import Prepared, corpus_file
from rlcap.errors import UserError
from rlcap.evaluation.captions import Decoded
from rlcap.files import write_json
from rlcap.models.model import load_model
from rlcap.settings.rules import DECODER_SLOTS, check_study
from rlcap.training import loop
from rlcap.training.run import train_run
from support import synthetic
from support.study import PARAMS

REWARDS = {name: {name: 1} for name in ("cider", "bleu", "embedding")}
REWARDS["sum"] = {"cider": 1, "bleu": 0.5, "embedding": 2}
SIZES = {"hidden_size": 8, "word_size": 4, "attention_size": 4, "mlp_sizes": [4]}


def run(objective, architecture=None, reward=None, **others):
    entry = {"objective": objective, "features": "grid", "corpus": "ren", "epochs": 1, "lr": 0.05}
    entry |= {"batch_size": 4, "parent": NONE, "critic": NONE, "embedding": NONE}
    if architecture:
        entry["network"] = {"architecture": architecture, **SIZES}
    if reward:
        entry["reward"] = reward
        entry["embedding"] = "models/embedding" if "embedding" in reward else NONE
    return entry | others


def variant(name, method, critic):
    models = {"critic": critic, "embedding": "models/embedding"}
    slots = {s: path if s in DECODER_SLOTS.get(method, ()) else NONE for s, path in models.items()}
    entry = {"run": f"models/{name}", "features": "grid", "members": [NONE] * 3}
    return entry | slots | {"decoder": {"method": method, "beam": 3}}


def matrix(policy):
    runs = {"embedding": run("ranking", "embedding"), "xe": run("cross_entropy", policy)}
    critics, parent = {"xe": "models/value_cider"}, {"parent": "models/xe"}
    for name, reward in REWARDS.items():
        value = f"models/value_{name}"
        runs[f"value_{name}"] = run("value", "value", reward, **parent)
        runs[f"ac_{name}"] = run("actor_critic", None, reward, critic=value, **parent)
        critics[f"ac_{name}"] = f"models/ac_{name}"
        for objective in ("scst", "alternating")[: 1 + (policy == "cascaded")]:
            baseline = "leave_one_out" if name in ("bleu", "sum") else "greedy"
            runs[f"{objective}_{name}"] = run(objective, None, reward, baseline=baseline, **parent)
            critics[f"{objective}_{name}"] = value
    variants = {f"{n}_{m}": variant(n, m, c) for n, c in critics.items() for m in get_args(Method)}
    return PARAMS | {"runs": runs, "variants": variants, "headline": "xe_beam"}


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RLCAP_DEVICE", "cpu")
    made = synthetic.dataset(Path("grid.h5"), 12, regions=3, dim=6, words=6, max_length=5)
    photos = [asdict(e) | {"split": "train" if e.id < 8 else "val"} for e in made.examples]
    write_json(Path("prepared/captions.json"), {"format": 1, "name": "x", "photos": photos})
    corpus = {"splits": ["train"], "max_length": 5, "vocabulary": made.vocabulary.words}
    write_json(corpus_file(Path("prepared"), "ren"), {"format": 1, **corpus})

    def keeping_the_last(task, state, epoch, name, validate=loop._validate):
        """At this size validation is luck, and a run that keeps its start would prove nothing."""
        validate(task, state, epoch, name)
        state.best.load_state_dict(state.averaged.state_dict())

    monkeypatch.setattr(loop, "_validate", keeping_the_last)
    return made


@pytest.mark.parametrize("policy", get_args(PolicyName))
def test_every_combination_trains_and_decodes(data, policy):
    study, prepared = check_study(matrix(policy), Path("params.yaml")), Path("prepared")
    learned = {"policy": [], "critic": []}
    for name, entry in study.runs.items():
        outputs = Path("models", name), Path("curve.csv"), Path("summary.json")
        train_run(entry, [0], "float32", prepared, data.store.path, *outputs)
        for role, network in load_model(outputs[0], torch.device("cpu")).networks.items():
            weights = torch.cat([part.flatten() for part in network.parameters()])
            learned.setdefault(role, []).append(tuple(weights.tolist()))
    # Each objective and each reward leads somewhere else.
    assert all(len(set(each)) == len(each) for each in learned.values())

    for entry in study.variants.values():
        decoded = Decoded(entry, (0,), 0, Prepared(prepared), data.store, torch.device("cpu"))
        tokens = decoded.tokens(entry.decoder.first, "val")
        assert tokens.shape == (4, 5) and (tokens[:, 0] > 1).all()


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("scst_cider", {"objective": "alternating"}, "needs a gate, and transformer has none"),
        ("scst_cider", {"reward": {"cider": 0}}, "give at least one term a weight above 0"),
        ("scst_cider", {"reward": {"cidr": 1}}, "did you mean cider?"),
        ("scst_cider", {"reward": {"embedding": 1}}, "embedding: scst needs a model here"),
        ("scst_cider", {"embedding": "models/embedding"}, "embedding: must be none"),
        ("scst_bleu", {"samples": 1}, "leave_one_out needs at least 2"),
        ("scst_cider", {"label_smoothing": 0.1}, "label_smoothing: has no effect on scst"),
        ("xe", {"reward": {"cider": 1}}, "reward: has no effect on cross_entropy"),
        ("ac_cider", {"critic": "models/value_bleu"}, "that models/value_bleu has learned"),
        ("ac_cider", {"baseline": "leave_one_out"}, "baseline: has no effect on actor_critic"),
        ("xe", {"network": {"architecture": "transformer", "heads": 7}}, "must divide hidden_size"),
        ("xe", {"network": {"architecture": "lstm", "layers": 2}}, "no effect on lstm"),
        ("xe", {"decoder": {"top_p": 0.9}}, "decoder.top_p: has no effect on beam"),
        ("xe", {"decoder": {"method": "consensus", "length_penalty": 1}}, "no effect on consensus"),
        ("xe", {"decoder": {"method": "consensus", "beam": [9, 1]}}, "needs at least 2 samples"),
        ("xe", {"decoder": {"beam": [1, 3], "length_penalty": [0, 1]}}, "first beam must exceed 1"),
        ("xe", {"warmup": 300}, "warmup: counts epochs"),
        ("xe", {"decoder": {"method": "lookahead"}}, "with beam or nucleus or consensus"),
    ],
)
def test_a_combination_without_meaning_is_refused(name, changes, message):
    values = matrix("transformer")
    values["runs"][name] |= changes
    with pytest.raises(UserError, match=f"params.yaml: runs.{name}") as refusal:
        check_study(values, Path("params.yaml"))
    assert message in str(refusal.value)
