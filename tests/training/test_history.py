import pytest

from rlcap.training.history import History


@pytest.mark.parametrize(("score", "helped"), [(0.501, False), (0.52, True)])
def test_a_tiny_gain_is_kept_but_not_called_help(score, helped):
    history = History(environments=[{}], best=1)
    for epoch, cider in enumerate((0.5, score)):
        history.add_validation(epoch, {"cider": cider}, {})
    summary = history.summary()
    assert (summary["best_epoch"], summary["helped"]) == (1, helped)
    assert summary["gain"] == pytest.approx(score - 0.5)
