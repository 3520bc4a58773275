"""The branches that a GPU takes. All but the last test run them without one."""

import pytest
import torch

from rlcap.data.features import Features
from rlcap.models.actions import Choice
from rlcap.models.model import new_network
from rlcap.ngrams.cider import CiderD
from rlcap.rewards.bleu import SentenceBleu
from rlcap.training.rollout import rollout
from support import tiny

REFERENCES = [[[4, 5, 2], [5, 2]], [[4, 4, 4, 5, 5, 6, 2]], [[6, 2], [5, 4, 2], [4, 6, 4, 2]]]
METRICS = (CiderD, SentenceBleu)


def leave_the_host(monkeypatch):
    for module in ("training.rollout", "models.policy", "models.transformer", "ngrams.counting"):
        monkeypatch.setattr(f"rlcap.{module}.is_host", lambda device: False)


@pytest.mark.parametrize("architecture", tiny.POLICIES)
def test_running_all_rows_to_the_limit_changes_nothing(architecture, monkeypatch):
    policy, photos = tiny.network(architecture, words=3), tiny.features((3, 1, 2))
    words = torch.tensor([[4, 2, 5, 2, 6], [5, 6, 4, 4, 5], [2, 4, 4, 2, 2], [4, 6, 2, 6, 6]])
    gates, photo = torch.randint(2, words.shape), torch.tensor([0, 1, 2, 2])

    def outcome():
        sample = rollout(policy, policy.encode(photos), photo, 5, words, gates)
        total = sample.word_log_prob.sum() + (sample.gate.log_prob.sum() if sample.gate else 0)
        reward = [metric(REFERENCES, photo.device)(sample.tokens, photo) for metric in METRICS]
        return vars(sample), reward, tiny.gradient(total, list(policy.parameters()))

    expected = outcome()
    leave_the_host(monkeypatch)
    torch.testing.assert_close(outcome(), expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("rate", [1e-9, 1.0])
def test_scheduled_sampling_for_all_rows_changes_nothing(rate, monkeypatch):
    policy, tokens = tiny.network("updown", words=3), tiny.padded([[4, 5, 6, 2], [6, 2]])

    def hidden():
        torch.manual_seed(0)
        context = policy.encode(tiny.features())
        return policy.teach(context, torch.tensor([0, 0]), tokens, Choice.GREEDY, rate).hidden

    expected = hidden()
    leave_the_host(monkeypatch)
    tiny.assert_equal(hidden(), expected)


def rewarded_rollout(architecture, device):
    policy = new_network(tiny.settings(architecture, 16, 8, attention_size=8), 8, 7).to(device)
    policy.set_dropout(0.5, 0.1)
    regions, mask = torch.rand(3, 4, 8, device=device), torch.ones(3, 4, device=device).bool()
    features, photo = Features(regions.mean(1), regions, mask), torch.arange(3, device=device)
    cider, bleu = (metric(REFERENCES, torch.device(device)) for metric in METRICS)

    def play():
        tokens = rollout(policy, policy.encode(features), photo, 6).tokens
        return cider(tokens, photo) + bleu(tokens, photo)

    return play


@pytest.mark.parametrize("architecture", tiny.POLICIES)
def test_a_rollout_and_its_reward_never_look_at_a_value(architecture):
    """A meta tensor has no values, so any look at one is an error."""
    assert rewarded_rollout(architecture, "meta")().shape == (3,)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("architecture", tiny.POLICIES)
def test_a_rollout_and_its_reward_never_wait_for_the_gpu(architecture):
    play = rewarded_rollout(architecture, "cuda")
    play()
    torch.cuda.set_sync_debug_mode("error")
    try:
        rewards = play()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert rewards.isfinite().all()
