"""Captions that break off, as in "a man riding a wave with a".

A model trained on CIDEr without a reward for EOS learns such endings, which raise the score.
"""

from collections.abc import Iterable, Sequence

# Words that often end a whole caption are left out: "looking up", "standing outside", "behind her".
_ARTICLES = {"a", "an", "the"}
_POSSESSIVES = {"his", "its", "their", "my", "your", "our", "whose", "'s"}
_CONJUNCTIONS = {"and", "or", "but", "nor", "as", "while", "because", "than", "&"}
_RELATIVES = {"that", "which", "who", "where"}
_AUXILIARIES = {"is", "are", "was", "were", "has", "have", "being"}
_PREPOSITIONS = {
    *("of", "with", "in", "on", "at", "to", "for", "from", "by", "into", "onto", "upon", "near"),
    *("under", "beside", "between", "among", "against", "atop", "toward", "towards", "during"),
}
FUNCTION_WORDS = frozenset(
    _ARTICLES | _POSSESSIVES | _CONJUNCTIONS | _RELATIVES | _AUXILIARIES | _PREPOSITIONS
)


def bad_ending_share(captions: Iterable[Sequence[str]]) -> float:
    """The share of tokenized captions whose last word is a function word."""
    bad = [bool(caption) and caption[-1] in FUNCTION_WORDS for caption in captions]
    return sum(bad) / len(bad) if bad else 0.0
