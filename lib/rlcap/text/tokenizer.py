"""Cut captions into words, in any script. Each tokenizer ends with PTB's rules.

`ptb` and `precut` go by the spaces in the text. `jieba` and `icu` first cut the scripts that have
none, and disregard any that were put in, so that a caption scores the same with them or without.
"""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from statistics import fmean

import regex

from rlcap.settings.base import AUTO, AnyTokenizer, Tokenizer
from rlcap.text.ptb import ptb_tokens
from rlcap.text.writing import UNSPACED, as_written

LIBRARIES = {"jieba": ("Jieba", "rjieba"), "icu": ("ICU", "icu4py")}
SAMPLED = 1000  # captions that show how a dataset is written
RARE = 0.01  # fewer captions than this share in a script without spaces decide nothing
STRAY = 0.05  # of a dataset that is cut already, this share may look uncut

_UNSPACED = regex.compile(UNSPACED, regex.V1)
_HAN = regex.compile(r"\p{Han}")
_LETTER = regex.compile(r"[\p{L}\p{M}]")
_WORDS = regex.compile(r"[\p{L}\p{M}\p{N}]+")
_MARK = r"[\p{P}--[%&#@]]"
_PUNCTUATION = regex.compile(
    rf"[\p{{P}}--[\p{{ASCII}}’‐‑]]|(?<={UNSPACED}){_MARK}+|{_MARK}(?={UNSPACED})", regex.V1
)
# What other toolkits put around a caption.
_MARKER = regex.compile(
    r"(?i)</?(?:start|end|bos|eos|sos|pad|s)>|<\|\w+\|>|\[(?:CLS|SEP|PAD)\]|\b(?:start|end)seq\b"
)


def tokenize(caption: str, tokenizer: str = "ptb") -> list[str]:
    """In lower case, less punctuation."""
    if tokenizer not in LIBRARIES or caption.isascii():
        return ptb_tokens(caption)

    def cut(run: regex.Match[str]) -> str:
        return " ".join(_cut(run[0].lower(), tokenizer)) if _UNSPACED.search(run[0]) else run[0]

    spaced = unicodedata.normalize("NFC", caption).replace("\N{ZERO WIDTH SPACE}", " ")
    text = _PUNCTUATION.sub(" ", as_written(" ".join(spaced.split())))
    return ptb_tokens(_WORDS.sub(cut, text))


def _cut(text: str, tokenizer: str) -> Iterable[str]:
    """Each library loads its dictionary when it is imported."""
    if tokenizer == "jieba":
        import rjieba

        return rjieba.cut(text)
    from icu4py.breakers import WordBreaker

    return WordBreaker(text, "")


def choose_tokenizer(captions: Iterable[str], asked: AnyTokenizer = AUTO) -> Tokenizer:
    """The one that was asked for, or else the one that fits these captions."""
    if asked != AUTO:
        return asked
    if not (sample := _unspaced_sample(list(captions))):
        return "ptb"
    is_cut = any(" " in text.strip() for text in sample) and _uncut_share(sample) <= STRAY
    return "precut" if is_cut else _library(sample)


def lacks_spaces(texts: Sequence[str], fewest: int = 3) -> bool:
    """Whether most are runs of `fewest` words or more, with nothing between them."""
    return bool(sample := _unspaced_sample(texts)) and _uncut_share(sample, fewest) > 0.5


def _unspaced_sample(captions: Sequence[str]) -> list[str]:
    found = [
        text
        for text in captions
        if not text.isascii() and 2 * len(_UNSPACED.findall(text)) > len(_LETTER.findall(text))
    ]
    return found[:: math.ceil(len(found) / SAMPLED)] if len(found) > RARE * len(captions) else []


def _library(captions: Sequence[str]) -> Tokenizer:
    letters = "".join(_UNSPACED.findall("".join(captions)))
    return "jieba" if len(_HAN.findall(letters)) > 0.9 * len(letters) else "icu"


def _uncut_share(captions: Sequence[str], fewest: int = 3) -> float:
    """Thai has spaces between phrases, so it takes more than a few to count as cut."""
    library = _library(captions)
    counts = ((len(text.split()), len(tokenize(text, library))) for text in captions)
    return fmean(words >= fewest and 2 * given <= words for given, words in counts)


def tokenizer_label(tokenizer: str) -> str:
    """For a signature. Another version of a dictionary may cut other words."""
    if tokenizer not in LIBRARIES:
        return "PTB" if tokenizer == "ptb" else "PTB on the dataset's own words"
    name, package = LIBRARIES[tokenizer]
    return f"{name} ({package} {version(package)})"


def markers_in(captions: Iterable[str]) -> list[str]:
    """Such as `<start>`, which would count as words."""
    return list(dict.fromkeys(found for text in captions for found in _MARKER.findall(text)))
