import pytest
import torch
from safetensors.torch import load_file, save_file

from rlcap.errors import UserError
from rlcap.ngrams.frequencies import Frequencies

MADE = Frequencies.of([[[4, 5, 6]], [[4, 5]], [[7]], [[8, 7]]])


def test_a_file_gives_back_what_was_saved(tmp_path):
    MADE.save(tmp_path / "f")
    torch.testing.assert_close(vars(Frequencies.load(tmp_path / "f")), vars(MADE), rtol=0, atol=0)
    assert [len(keys) - 1 for keys in MADE.keys] == [3, 1, 0, 0]  # only what two images share


@pytest.mark.parametrize("name", ["keys.0", "weights.0"])
@pytest.mark.parametrize(
    "damage",
    [lambda t: t[:0], lambda t: t[None], lambda t: t * torch.nan],
    ids=["empty", "2d", "nan"],
)
def test_a_damaged_table_is_refused(tmp_path, name, damage):
    MADE.save(tmp_path / "f")
    stored = load_file(tmp_path / "f")
    save_file(stored | {name: damage(stored[name])}, tmp_path / "g")
    with pytest.raises(UserError, match="g: missing or damaged"):
        Frequencies.load(tmp_path / "g")
