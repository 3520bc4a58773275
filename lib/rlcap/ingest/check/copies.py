"""Find the same photo in two splits, although it was resized or saved again."""

from collections.abc import Mapping

import numpy as np
from PIL import Image

SIDE = 16  # of a sketch
# Between two sketches of one photo: the most that all of it differs, as a share of its contrast,
# and the most that one cell does, of 255.
OVERALL, ANYWHERE = 0.1, 24
AT_ONCE = 256


def sketch(picture: Image.Image) -> np.ndarray:
    return np.asarray(picture.resize((SIDE, SIDE), Image.Resampling.BILINEAR)).reshape(-1, 3)


def copies_across_splits(
    sketches: Mapping[str, np.ndarray], splits: Mapping[str, str]
) -> list[tuple[str, str]]:
    """Pairs of a photo and an earlier split's that looks the same. Crops are not found."""
    pairs, earlier = [], [file for file, split in splits.items() if split not in ("val", "test")]
    for split in ("val", "test"):
        own = [file for file in splits if splits[file] == split]
        if own and earlier:
            found = _alike(*(np.stack([sketches[f] for f in files]) for files in (own, earlier)))
            pairs += [(own[first], earlier[second]) for first, second in found]
        earlier += own
    return pairs


def _alike(these: np.ndarray, those: np.ndarray) -> list[tuple[int, int]]:
    """Each of these with the nearest of those, if it is near enough."""
    contrast = these.var(axis=1, dtype=np.float32).sum(axis=1) * SIDE**2
    ours, theirs = (each.reshape(len(each), -1) - np.float32(128) for each in (these, those))
    lengths, pairs = np.einsum("ij,ij->i", theirs, theirs), []
    for start in range(0, len(ours), AT_ONCE):
        nearest = (lengths - 2 * ours[start : start + AT_ONCE] @ theirs.T).argmin(axis=1)
        for first, second in enumerate(nearest.tolist(), start):
            gap = ours[first] - theirs[second]
            if gap @ gap < OVERALL**2 * contrast[first] and np.abs(gap).max() <= ANYWHERE:
                pairs.append((first, second))
    return pairs
