"""The examples of docs/architecture.md, as they stand there."""

import re
import textwrap

import pytest

from rlcap.decoding.search import Search
from rlcap.settings.decoders import BeamDecoder
from rlcap.settings.networks import ARCHITECTURES
from rlcap.training.cross_entropy import cross_entropy
from rlcap.training.self_critical import SelfCritical
from support import tiny
from support.study import PROJECT


def test_the_example_policy_learns_decodes_and_earns_the_example_reward(monkeypatch):
    page, names = (PROJECT / "docs/architecture.md").read_text(encoding="utf-8"), {}
    for block in re.findall(r"```python\n(.*?)```", page, re.S):
        exec(textwrap.dedent(block), names)
    monkeypatch.setitem(ARCHITECTURES, "gru", names["GruPolicy"])
    policy, reward = tiny.network("gru", words=3, scale=0.3), names["variety_reward"]
    batch = tiny.batch(tiny.features((1, 1)), [(4, 5, 4, 2), (6, 2)], [0, 1])

    for _ in range(200):
        policy.zero_grad()
        cross_entropy(policy, tiny.run(), batch, tiny.progress()).value.backward()
        for weight in policy.parameters():
            weight.data -= 0.2 * weight.grad
    assert Search(BeamDecoder(beam=2), 4, policy)(batch.features).equal(batch.tokens)
    loss = SelfCritical(policy, reward, tiny.run(), 4).together(batch, tiny.progress())
    assert loss.logs["baseline"].item() == pytest.approx((3 / 4 + 1) / 2)
