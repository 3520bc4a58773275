"""One way of cutting words for both the captions that are scored and their references."""

from collections.abc import Collection

from rlcap.errors import warn
from rlcap.problems import first_few
from rlcap.settings.base import AUTO, AnyTokenizer, Tokenizer, build
from rlcap.text.tokenizer import LIBRARIES, choose_tokenizer, markers_in


def shared_tokenizer(
    captions: Collection[str], references: Collection[str], asked: str, ours: str, theirs: str
) -> Tokenizer:
    """Warns of what would make the scores mislead. `ours` and `theirs` name the two sides."""
    for side, texts in ((ours, captions), (theirs, references)):
        if markers := markers_in(texts):
            warn(f"{side}: {first_few(markers)} count as words, and change the scores; remove them")
    fitting, own = choose_tokenizer(references), choose_tokenizer(captions)
    if asked != AUTO:
        tokenizer = choose_tokenizer((), build(AnyTokenizer, asked, "tokenizer"))
        if tokenizer not in LIBRARIES and {fitting, own} & LIBRARIES.keys():
            side = ours if own in LIBRARIES else theirs
            warn(f"{side}: no spaces between words, so {asked} takes a caption for one word")
        return tokenizer
    if fitting == "precut" and own in LIBRARIES:
        warn(
            f"{ours}: the results lack spaces between words, and {theirs} has them; both are cut "
            f"anew by {own}, so the scores are not those on the dataset's own words"
        )
        return own
    return fitting
