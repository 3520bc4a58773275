import sys

import pytest
import torch

from support import shared_steps
from support.torchrun import run_twice

pytestmark = pytest.mark.xdist_group("distributed")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("steps")
    shared_steps.every_run(folder)
    run_twice(shared_steps.__file__, folder)
    return folder


@pytest.fixture(scope="module")
def results(folder):
    return [torch.load(folder / name) for name in ("0 of 1", "0 of 2", "1 of 2")]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_thread_of_the_group_is_left_to_abort_the_exit(folder):
    for rank in range(2):
        during, after = torch.load(folder / f"threads of {rank}")
        assert "gloo" in during and "gloo" not in after


@pytest.mark.parametrize("name", shared_steps.NAMES)
@pytest.mark.slow
def test_two_processes_give_the_gradients_of_one_on_the_joined_batch(results, name):
    alone, first, second = (result[name] for result in results)
    torch.testing.assert_close(first, alone, rtol=1e-4, atol=1e-5)
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    for step in alone[:3]:
        assert max(gradient.abs().max() for gradient in step["gradients"].values()) > 1e-3


def test_the_resting_agent_gets_no_gradient_and_the_baseline_is_shared(results):
    _, shared, _ = results
    second_agent, first_agent = (step["gradients"].keys() for step in shared["ca_s3"][:2])
    assert "policy.output.weight" in second_agent and not second_agent & first_agent
    assert len({step["memory"]["baseline"].item() for step in shared["ca_s1"]}) == 4
