import numpy as np
import pytest
import torch
from PIL import Image

import rlcap
from rlcap.inference.arrays import as_image
from rlcap.text.vocabulary import EOS

LEVELS = np.random.default_rng(0).permutation(16 * 32 * 3).astype(np.uint8).reshape(16, 32, 3)
CHW = torch.from_numpy(LEVELS).permute(2, 0, 1)
FORMS = {
    "HWC": LEVELS,
    "CHW": LEVELS.transpose(2, 0, 1),
    "float64": LEVELS / 255,
    "a view": LEVELS[..., ::-1].copy()[..., ::-1],
    "tensor": CHW,
    "float16": (CHW / 255).half(),
    "bfloat16": (CHW / 255).bfloat16(),
    "with a gradient": (CHW / 255).requires_grad_(),
    "a little past 0 and 1": (CHW / 255) * 1.0002 - 0.0001,
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_very_pixels(form):
    assert np.array_equal(as_image(FORMS[form]), LEVELS)


def test_arrays_get_the_captions_of_their_pil_images(models, photos):
    captioner = rlcap.Captioner(models / "updown")
    batch, expected = np.stack([Image.open(path) for path in photos]), captioner(photos)
    tensors = torch.from_numpy(batch).permute(0, 3, 1, 2) / 255
    assert len(set(expected)) > 2
    assert captioner(batch) == captioner(tensors) == captioner(list(tensors)) == expected
    assert captioner(np.array(list(map(str, photos)))) == expected
    assert captioner(tensors[2]) == expected[2] and captioner(tensors[2:3]) == expected[2:3]
    assert captioner.best(batch[1], 2) == captioner.best(photos[1], 2)

    gray, clear = batch[4, ..., 0], np.dstack([batch[4], batch[5, ..., 0]])
    for array, same in ((gray, gray), (gray[None], gray), (gray[..., None], gray), (clear, clear)):
        assert captioner.best(array, 1) == captioner.best(Image.fromarray(same), 1)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        ((CHW / 255 - 0.5) / 0.25, "from -2 to 2; give it without normalization"),
        (CHW.float(), "from 0 to 255"),
        (torch.full((3, 8, 8), torch.nan), "from nan"),
        (LEVELS.astype(np.int64), "int64 has no known white"),
        (np.zeros((3, 8, 3)), "channels first or last"),
        (np.zeros((5, 8, 8)), "is not one photo"),
        (np.zeros(8), "is not one photo"),
        (np.zeros((0, 8, 3)), "has no pixels"),
    ],
)
def test_an_array_that_would_need_a_guess_is_refused(array, message):
    with pytest.raises(rlcap.UserError, match=message):
        as_image(array)


def test_the_module_is_the_network_that_captions(models, photos):
    captioner = rlcap.Captioner(models / "lstm", beam=1)
    assert isinstance(captioner.module, torch.nn.Module) and not captioner.module.training
    assert len(captioner(photos[0]).split()) > 1
    captioner.module.output.bias.data[EOS] = 1000
    assert len(captioner(photos[0]).split()) <= 1
