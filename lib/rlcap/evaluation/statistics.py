"""What a score hides: how long, how varied and how original the captions are."""

from collections.abc import Collection, Sequence
from statistics import fmean

from rlcap.text.endings import bad_ending_share


def caption_statistics(captions: Sequence[str], training: Collection[str]) -> dict[str, float]:
    """All captions are tokens joined by spaces. The last three figures are shares of them."""
    return {
        "words": fmean(len(caption.split()) for caption in captions),
        "distinct": len(set(captions)) / len(captions),
        "copied": fmean(caption in training for caption in captions),
        "bad_endings": bad_ending_share(caption.split() for caption in captions),
    }
