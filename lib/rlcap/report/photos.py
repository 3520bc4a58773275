"""The scored photos and their references, for the figures and the page."""

from pathlib import Path

from PIL import Image

from rlcap.data.prepared import Prepared
from rlcap.errors import warn
from rlcap.photos.formats.header import Bands
from rlcap.photos.images import PhotoFile, UnreadablePhoto
from rlcap.photos.listing import read_photo_files
from rlcap.report.bootstrap import PhotoId


class Photos:
    def __init__(self, data: Path, split: str, bands: Bands = None) -> None:
        files = read_photo_files(data / "prepared", data / "raw")
        self._files = {row[0]: PhotoFile(*row, bands) for row in files}
        if not any(file.digest for file in self._files.values()):
            warn("the dataset has no photos, so the figures and the page show gray in their place")
        examples = Prepared(data / "prepared").examples([split])
        self.references = {example.id: example.captions for example in examples}

    def picture(self, photo: PhotoId, size: int) -> Image.Image:
        """At most `size` pixels a side. Gray if damaged or absent, as imported features allow."""
        file, gray = self._files[str(photo)], Image.new("RGB", (size, size), "lightgray")
        if not file.digest:
            return gray
        try:
            image = file.load()
        except UnreadablePhoto as error:
            warn(str(error))
            return gray
        image.thumbnail((size, size))
        return image
