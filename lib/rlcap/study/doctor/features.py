"""The features stage, on one batch of photos. It fetches the encoder's weights."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from rlcap.data.features import Features
from rlcap.data.store import FeatureStore, Row, stack_rows, write_store
from rlcap.encoders.base import ImageEncoder
from rlcap.encoders.bottom_up import sample_bottom_up
from rlcap.encoders.boxes import box_row, scenes_of
from rlcap.encoders.extract import READER_THREADS, require_photos
from rlcap.encoders.load import load_encoder
from rlcap.encoders.skipping import Allowance
from rlcap.errors import UserError
from rlcap.photos.formats.header import Bands
from rlcap.photos.images import UnreadablePhoto
from rlcap.photos.instances import instances_files, read_instances
from rlcap.runtime.device import is_host
from rlcap.settings.encoders import BottomUpFeatures, BoxFeatures, Encoder
from rlcap.study.doctor.data import Survey
from rlcap.study.doctor.invented import invented_scenes
from rlcap.study.doctor.timing import MOMENT, timed

IMPORTED, TRIED = 64, 200  # photos to read from bottom-up files, and the most to open
IMPORT_SECONDS, BOX_SECONDS = 0.003, 0.0005  # a photo


@dataclass(frozen=True)
class Encoded:
    store: FeatureStore  # has features of the real shape for each of the survey's examples
    seconds_a_photo: float
    bytes_a_photo: float


def try_encoder(settings: Encoder, survey: Survey, device: torch.device, path: Path) -> Encoded:
    identity: dict[str, Any] = {}
    if isinstance(settings, BottomUpFeatures):
        rows, seconds = _imported(settings, survey)
    elif isinstance(settings, BoxFeatures):
        rows, seconds = _boxes(settings, survey)
    else:
        require_photos(settings, survey.files)
        encoder = load_encoder(settings, device)
        identity, (rows, seconds) = encoder.identity, _encoded(encoder, survey, device)

    def varied() -> Iterator[tuple[list[str], Features]]:
        """A network that centres its features needs them to differ."""
        for example, row in zip(survey.examples, cycle(rows), strict=False):
            scale = 0.5 + torch.rand(len(row["pooled"])) / 2
            scaled = {name: part if name == "boxes" else part * scale for name, part in row.items()}
            yield [str(example.id)], stack_rows([scaled])

    write_store(path, identity, varied())
    size = sum(part.nbytes for row in rows for part in row.values()) / len(rows)
    return Encoded(FeatureStore(path), seconds, size)


def _imported(settings: BottomUpFeatures, survey: Survey) -> tuple[list[Row], float]:
    photos = [] if survey.is_invented else survey.files  # invented ones have no ids to look up
    allowance = Allowance(len(photos), settings.max_skipped, survey.required)
    start = time.perf_counter()
    rows = sample_bottom_up(settings, photos, allowance, IMPORTED)
    return rows, IMPORT_SECONDS + (time.perf_counter() - start) / survey.photos()  # of its index


def _boxes(settings: BoxFeatures, survey: Survey) -> tuple[list[Row], float]:
    start, scenes = time.perf_counter(), invented_scenes(IMPORTED)
    if survey.folder is not None:
        allowance = Allowance(len(survey.files), settings.max_skipped, survey.required)
        files = instances_files(settings.source, survey.folder)
        scenes = list(scenes_of(survey.files, files, allowance)[0].values())[:IMPORTED]
    elif settings.source is not None:
        read_instances(instances_files(settings.source, Path()))
    rows = [box_row(scene, settings.regions) for scene in scenes]
    return rows, BOX_SECONDS + (time.perf_counter() - start) / survey.photos()


def _encoded(
    encoder: ImageEncoder, survey: Survey, device: torch.device
) -> tuple[list[Row], float]:
    count = encoder.batch_size
    prepared: list[Tensor] = []
    rows: list[Row] = []

    def read() -> None:
        prepared.extend(
            map(encoder.prepare, islice(cycle(_readable(survey, encoder.bands)), count))
        )

    def encode() -> None:
        rows[:] = encoder.encode(prepared)

    reading, encoding = timed(read, device), timed(encode, device)
    if not is_host(device):  # photos are read meanwhile
        return rows, max(reading / READER_THREADS, timed(encode, device)) / count
    return rows, (reading + (timed(encode, device) if encoding < MOMENT else encoding)) / count


def _readable(survey: Survey, bands: Bands) -> Iterator[Image.Image]:
    """The features stage, too, skips a damaged photo."""
    files, refusals = survey.files[:: math.ceil(len(survey.files) / TRIED)], []
    for file in files:
        try:
            yield replace(file, bands=bands).load()
        except UnreadablePhoto as error:
            refusals.append(str(error))
    if len(refusals) == len(files):
        raise UserError(f"none of {len(files):,} photos can be read, such as {refusals[0]}")
