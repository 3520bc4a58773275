"""The scored photos and their references, for the figures and the page."""

from pathlib import Path

from PIL import Image

from rlcap.data.prepared import Prepared
from rlcap.errors import warn
from rlcap.photos.images import PhotoFile, UnreadablePhoto
from rlcap.photos.listing import read_photo_files
from rlcap.report.bootstrap import PhotoId


class Photos:
    def __init__(self, data: Path, split: str) -> None:
        files = read_photo_files(data / "prepared", data / "raw")
        self._files = {row[0]: PhotoFile(*row) for row in files}
        examples = Prepared(data / "prepared").examples([split])
        self.references = {example.id: example.captions for example in examples}

    def picture(self, photo: PhotoId, size: int) -> Image.Image:
        """At most `size` pixels a side. Gray if damaged, which imported features allow."""
        try:
            image = self._files[str(photo)].load()
        except UnreadablePhoto as error:
            warn(str(error))
            return Image.new("RGB", (size, size), "lightgray")
        image.thumbnail((size, size))
        return image
