"""The captions are checked against the pixels, not against the generator's own figures."""

from collections import Counter
from random import Random

import numpy as np
import pytest
from PIL import Image

from rlcap.ingest.captions import read_captions
from rlcap.ingest.download.scenes import COLOURS, SIZE, arrange, generate_scenes
from rlcap.ingest.layouts import DEMO_CAPTIONS
from rlcap.settings.data import Scenes
from support.scenes import named_pairs

# The share of its bounding box that each shape fills.
FILL = {"square": 1.0, "circle": np.pi / 4, "triangle": 0.5, "star": 0.41}
DIRECTIONS = {"left": (-1, 0), "right": (1, 0), "above": (0, -1), "below": (0, 1)}


def generate(folder, scenes):
    generate_scenes(scenes, folder)
    return {
        photo: np.asarray(Image.open(folder / photo.file))
        for photo in read_captions(folder / DEMO_CAPTIONS).photos
    }


def look(pixels):
    """Each colour in the picture, with its shape and its centre."""
    seen = {}
    for colour, value in COLOURS.items():
        ys, xs = np.nonzero((pixels == value).all(axis=-1))
        if len(xs):
            fill = len(xs) / ((np.ptp(xs) + 1) * (np.ptp(ys) + 1))
            shape = min(FILL, key=lambda name: abs(FILL[name] - fill))
            seen[colour] = shape, np.array([xs.mean(), ys.mean()])
    return seen


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("scenes"), Scenes(100, 12, 8))


def test_splits_and_sizes(scenes):
    assert Counter(photo.split for photo in scenes) == {"train": 100, "val": 12, "test": 8}
    assert {pixels.shape for pixels in scenes.values()} == {(128, 128, 3)}
    assert len({pixels.tobytes() for pixels in scenes.values()}) == len(scenes)


def test_five_different_captions_each_name_all_that_is_drawn(scenes):
    for photo, pixels in scenes.items():
        drawn = {(colour, shape) for colour, (shape, _) in look(pixels).items()}
        assert len(set(photo.captions)) == 5
        for caption in photo.captions:
            assert named_pairs(caption) == drawn
            assert len(caption.split()) <= 14


def test_spatial_relations_are_true(scenes):
    checked = set()
    for photo, pixels in scenes.items():
        seen = look(pixels)
        for words in map(str.split, photo.captions):
            for relation in DIRECTIONS.keys() & words:
                subject, other = (seen[word][1] for word in words if word in COLOURS)
                assert (subject - other) @ DIRECTIONS[relation] > 40
                checked.add(relation)
    assert checked == DIRECTIONS.keys()


def test_figures_are_mostly_two_inside_the_picture_and_apart():
    arrangements = [arrange(Random(seed)) for seed in range(2000)]
    pairs = [figures for figures in arrangements if len(figures) == 2]
    assert 0.75 < len(pairs) / len(arrangements) < 0.95
    for a, b in pairs:
        assert a.colour != b.colour
        assert max(abs(a.x - b.x), abs(a.y - b.y)) > a.radius + b.radius
    for figure in (figure for figures in arrangements for figure in figures):
        assert all(figure.radius < at < SIZE - figure.radius for at in (figure.x, figure.y))


@pytest.mark.parametrize(("seed", "same"), [(0, True), (1, False)])
def test_a_scene_depends_on_the_seed_but_not_on_the_counts(scenes, tmp_path, seed, same):
    known = {photo.id: (photo.captions, pixels.tobytes()) for photo, pixels in scenes.items()}
    for photo, pixels in generate(tmp_path, Scenes(2, 2, 2, seed)).items():
        assert (known[photo.id] == (photo.captions, pixels.tobytes())) is same


def test_named_pairs_need_a_colour_just_before_a_shape():
    assert named_pairs("A Red star, a blue circle.") == {("red", "star"), ("blue", "circle")}
    assert named_pairs("a red and a star by a tired square and a green starfish") == set()
