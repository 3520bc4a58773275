"""Read the objects that COCO's instances files mark in each photo."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Generic, NamedTuple, TypeVar

from pydantic import AfterValidator, BeforeValidator

from rlcap.errors import UserError
from rlcap.files import check_containers, parse_json, read_text
from rlcap.photos.listing import read_instances_files
from rlcap.problems import warn_skipped
from rlcap.progress import doing
from rlcap.settings.base import Number, build, refuse, within

MAX_BYTES = 500 * 10**6  # COCO's largest has 470 MB
# Polygons are most of a file, and would take most of the time and memory to parse.
OUTLINES = re.compile(r'"segmentation": ?\[[-+.eE0-9, \[\]]*\]')

Box = tuple[float, float, float, float]  # left, top, right, bottom, from 0 to 1
# As text, so that 7, 7.0 and "7" are one id.
Id = Annotated[str, BeforeValidator(lambda x: str(int(x)) if _is_whole(x) else x)]
Side = Annotated[Number, within(0, ends="()")]


class Instance(NamedTuple):
    category: str
    box: Box

    @property
    def area(self) -> float:
        left, top, right, bottom = self.box
        return (right - left) * (bottom - top)


class Scene(NamedTuple):
    size: tuple[float, float]  # the photo's width and height
    objects: list[Instance]  # the largest first


def _is_whole(value: object) -> bool:
    return isinstance(value, int | float) and value % 1 == 0


def _check_bbox(bbox: list[float]) -> list[float]:
    if len(bbox) != 4 or min(bbox[2:]) < 0:
        refuse(f"expected left, top, width and height, not {bbox}")
    return bbox


@dataclass(slots=True, kw_only=True)
class _Image:
    id: Id
    file_name: str | None = None

    @property
    def keys(self) -> list[str]:
        return [self.id, self.file_name] if self.file_name else [self.id]


@dataclass(slots=True, kw_only=True)
class _SizedImage(_Image):
    width: Side
    height: Side


@dataclass(slots=True)
class _Annotation:
    image_id: Id
    category_id: Id


@dataclass(slots=True)
class _BoxAnnotation(_Annotation):
    bbox: Annotated[list[Number], AfterValidator(_check_bbox)]
    iscrowd: bool = False


@dataclass(slots=True)
class _Category:
    id: Id
    name: str


AnyImage = TypeVar("AnyImage", bound=_Image)
AnyAnnotation = TypeVar("AnyAnnotation", bound=_Annotation)


@dataclass(slots=True)
class _File(Generic[AnyImage, AnyAnnotation]):
    annotations: list[AnyAnnotation]
    categories: list[_Category]
    images: list[AnyImage]


def instances_files(source: str | None, data: Path) -> list[Path]:
    """The file `source`, or the files in that folder, or else the dataset's own."""
    if source is None:
        if files := read_instances_files(data / "prepared", data / "raw"):
            return files
        raise UserError(
            "features of kind boxes need COCO's instances files, and the dataset has no "
            "annotations/instances_val2014.json; name the file, or its folder, as their `source`"
        )
    path = Path(source)
    if not path.is_dir():
        return [path]
    files = sorted([*path.glob("instances_*.json"), *path.glob("instances_*.json.gz")])
    if not files:
        raise UserError(f"{source}: holds no instances file, such as instances_val2014.json")
    return files


@doing("reading the boxes")
def read_instances(paths: Iterable[Path]) -> dict[str, Scene]:
    """By each photo's id, and by its file's name. A box around a whole crowd is left out."""
    scenes: dict[str, Scene] = {}
    for path in paths:
        for image, marked in _read(path, _File[_SizedImage, _BoxAnnotation]):
            size = image.width, image.height
            objects = [
                Instance(category, _relative_box(each.bbox, *size))
                for category, each in marked
                if not each.iscrowd
            ]
            objects.sort(key=lambda instance: (-instance.area, instance))
            scenes |= dict.fromkeys(image.keys, Scene(size, objects))
    return scenes


def read_objects(paths: Iterable[Path]) -> dict[str, frozenset[str]]:
    """The names of each photo's categories, by its id and by its file's name. Crowds count."""
    listed = (photo for path in paths for photo in list_objects(path))
    return {key: objects for id_, name, objects in listed for key in (id_, name or id_)}


@doing("reading the objects")
def list_objects(path: Path) -> list[tuple[str, str, frozenset[str]]]:
    """Each photo's id, its file's name if it has one, and the names of its categories."""
    return [
        (image.id, image.file_name or "", frozenset(category for category, _ in marked))
        for image, marked in _read(path, _File[_Image, _Annotation])
    ]


def _read(
    path: Path, kind: type[_File[AnyImage, AnyAnnotation]]
) -> Iterable[tuple[AnyImage, list[tuple[str, AnyAnnotation]]]]:
    """Each photo, with its annotations and their categories' names."""
    text = OUTLINES.sub('"segmentation":0', read_text(path, MAX_BYTES))
    check_containers(text, path)
    file: _File[AnyImage, AnyAnnotation] = build(kind, parse_json(text, path), f"{path}:")
    names = {category.id: " ".join(category.name.split()) for category in file.categories}
    marked: dict[str, list[tuple[str, AnyAnnotation]]] = {image.id: [] for image in file.images}
    orphans = []
    for index, each in enumerate(file.annotations):
        photo, category = each.image_id, each.category_id
        if category not in names:
            raise UserError(f"{path}: annotations[{index}]: categories has no id {category}")
        if photo in marked:
            marked[photo].append((names[category], each))
        else:
            orphans.append(photo)
    warn_skipped(path, 'objects of a photo that "images" does not list', orphans)
    return [(image, marked[image.id]) for image in file.images]


def _relative_box(bbox: list[float], width: float, height: float) -> Box:
    x, y, w, h = bbox
    edges = x / width, y / height, (x + w) / width, (y + h) / height
    left, top, right, bottom = (min(max(edge, 0.0), 1.0) for edge in edges)
    return left, top, right, bottom
