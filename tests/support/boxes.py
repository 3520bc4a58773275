"""COCO's instances files, and a dataset of captions and boxes without photos."""

from rlcap.files import write_json

THINGS = ("cat", "kite", "traffic light")


def instances(photos):
    """`photos` has, by id, each object's category and bbox. All are 200 x 100 pixels."""
    objects = [(photo, *each) for photo, own in photos.items() for each in own]
    names = list(dict.fromkeys(name for _, name, _ in objects))
    return {
        "images": [
            {"id": photo, "file_name": f"COCO_val2014_{photo:012}.jpg", "width": 200, "height": 100}
            for photo in photos
        ],
        "annotations": [
            {"image_id": photo, "category_id": names.index(name), "bbox": bbox, "iscrowd": 0}
            for photo, name, bbox in objects
        ],
        "categories": [{"id": number, "name": name} for number, name in enumerate(names)],
    }


def write_coco(folder, splits):
    """A photo for each of `splits`. As in COCO, those of `train` have a file of their own."""
    images, objects = [], {"train": {}, "val": {}}
    for number, split in enumerate(splits):
        part, thing = "train" if split == "train" else "val", THINGS[number % 3]
        objects[part][number] = [(thing, [20, 10, 100, 80]), ("person", [150, 40, 30, 50])]
        place = {"filepath": f"{part}2014", "filename": f"COCO_{part}2014_{number:012}.jpg"}
        sentences = [{"raw": f"A person and a {thing}."}] * 5
        images.append({"cocoid": number, "split": split, "sentences": sentences, **place})
    write_json(folder / "dataset_coco.json", {"images": images})
    for part, photos in objects.items():
        if photos:
            write_json(folder / f"annotations/instances_{part}2014.json", instances(photos))
    return folder
