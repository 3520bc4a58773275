"""The CIDEr-D reward on text, for a training loop with a vocabulary of its own."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from rlcap.errors import UserError
from rlcap.ingest.captions.entries import caption_text
from rlcap.ingest.captions.values import as_id
from rlcap.ngrams.cider import CiderD
from rlcap.scoring.references import References, by_id, load_references
from rlcap.settings.base import AUTO, AnyTokenizer, build
from rlcap.settings.data import Columns
from rlcap.text.tokenizer import choose_tokenizer, lacks_spaces, tokenize
from rlcap.text.vocabulary import EOS, SPECIALS


class CiderReward:
    """CIDEr-D against fixed references, which also give the document frequencies.

    `references` is a caption file, or captions by image id: those of the whole training set.
    With `eos`, a caption's end counts as a token, so that one which stops on "with a" pays for it.
    The other options are those of `score`.
    """

    def __init__(
        self,
        references: References,
        *,
        eos: bool = True,
        tokenizer: str = AUTO,
        format: str = AUTO,
        image_column: str | int = AUTO,
        caption_column: str | int = AUTO,
    ) -> None:
        columns = build(Columns, {"image": image_column, "caption": caption_column}, "columns")
        photos = load_references(references, format, columns).photos
        texts = (text for photo in photos for text in photo.captions)
        self._tokenizer = choose_tokenizer(texts, build(AnyTokenizer, tokenizer, "tokenizer"))
        self._end = [EOS] if eos else []
        self._words: dict[str, int] = {}
        encoded = {}
        for photo in photos:
            if worded := [t for text in photo.captions if (t := tokenize(text, self._tokenizer))]:
                encoded[photo.id] = [_number(t, self._words, 0) + self._end for t in worded]
        if len(encoded) < 2:
            raise UserError("CIDEr-D needs the references of two images or more to weigh n-grams")
        places = {image: place for place, image in enumerate(encoded)}
        self._places = {name: places[p.id] for name, p in by_id(photos).items() if p.id in places}
        self._cider = CiderD(list(encoded.values()), torch.device("cpu"))

    def __call__(
        self,
        captions: Sequence[str],
        images: Iterable[int | str] | Tensor,
        ended: Iterable[bool] | Tensor | None = None,
    ) -> Tensor:
        """Each caption's reward for the image at its place: float32, (captions,), on the CPU.

        `ended` is False for a caption that a length limit cut off, which earns nothing for its end.
        """
        if isinstance(images, Tensor):
            images = images.tolist()  # one copy from a GPU, not one for each id
        ids = [str(as_id(image.item() if isinstance(image, Tensor) else image)) for image in images]
        ends = [True] * len(ids) if ended is None else list(map(bool, ended))
        if isinstance(captions, str) or not len(captions) == len(ids) == len(ends):
            raise UserError("give a list of captions, and for each one image id and one `ended`")
        if not all(isinstance(caption, str) for caption in captions):
            raise UserError("give each caption as text, not as a list of words")
        if self._tokenizer == "precut" and lacks_spaces(captions):
            raise UserError(
                "the references have spaces between their words, and these captions have none; "
                'to cut both alike, give tokenizer="jieba" for Chinese, or else "icu"'
            )
        if unknown := [image for image in ids if image not in self._places]:
            raise UserError(f"image {unknown[0]} has no reference caption with a word in it")
        if not ids:
            return torch.zeros(0)
        rows = [self._encode(*each) for each in zip(captions, ids, ends, strict=True)]
        places = torch.tensor([self._places[image] for image in ids])
        return self._cider(pad_sequence(rows, batch_first=True), places).float()

    def _encode(self, caption: str, image: str, ended: bool) -> Tensor:
        """A word that no reference has gets an id of its own, for this caption alone."""
        tokens = tokenize(caption_text(caption, f"a caption of image {image}"), self._tokenizer)
        new: dict[str, int] = {}
        ids = [self._words.get(t) or _number([t], new, len(self._words))[0] for t in tokens]
        return torch.tensor([*ids, *self._end * ended] or [0])


def _number(tokens: Iterable[str], words: dict[str, int], taken: int) -> list[int]:
    """The tokens' ids. `words` gains those that it lacks, after `taken` others."""
    return [words.setdefault(token, len(SPECIALS) + taken + len(words)) for token in tokens]
