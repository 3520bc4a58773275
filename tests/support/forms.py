"""One dataset, {photo's name: captions}, written in each form that rlcap reads."""

import csv
import gzip
import io
import json


def table(dataset, delimiter=",", header=("image", "caption"), **options):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n", **options)
    writer.writerows([header] if header else [])
    writer.writerows(pairs(dataset))
    return text.getvalue()


def pairs(dataset):
    return [(name, caption) for name, captions in dataset.items() for caption in captions]


def dumps(value):
    return json.dumps(value, ensure_ascii=False)


def coco(dataset):
    ids = {name: number for number, name in enumerate(dataset)}
    images = [{"id": number, "file_name": name} for name, number in ids.items()]
    annotations = [{"image_id": ids[name], "caption": text} for name, text in pairs(dataset)]
    return dumps({"images": images, "annotations": annotations})


def karpathy(dataset):
    images = [{"filename": n, "sentences": [{"raw": c} for c in dataset[n]]} for n in dataset]
    return dumps({"images": images})


def wide(dataset):
    most = max(map(len, dataset.values()))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["Photo", *(f"Caption {number + 1}" for number in range(most))])
    writer.writerows([name, *texts, *[""] * (most - len(texts))] for name, texts in dataset.items())
    return text.getvalue()


FILES = {
    "coco.json": coco,
    "coco.json.gz": coco,
    "karpathy.json": karpathy,
    "records.json": lambda d: dumps([{"image": n, "caption": c} for n, c in pairs(d)]),
    "mapping.json": dumps,
    "metadata.jsonl": lambda d: "".join(dumps({"file_name": n, "text": d[n]}) + "\n" for n in d),
    "comma.csv": table,
    "semicolon.csv": lambda d: table(d, ";"),
    "tab.tsv": lambda d: table(d, "\t"),
    "pipe.txt": lambda d: table(d, "|"),
    "quoted.csv": lambda d: table(d, quoting=csv.QUOTE_ALL),
    "headless.csv": lambda d: table(d, header=None),
    "german.csv": lambda d: table(d, ";", ("Bild", "Beschreibung")),
    "wide.csv": wide,
    "json_lists.csv": lambda d: table({n: [dumps(d[n])] for n in d}),
    "python_lists.csv": lambda d: table({n: [repr(list(d[n]))] for n in d}),
    "token.txt": lambda d: "".join(f"{n}#{i}\t{c}\n" for n in d for i, c in enumerate(d[n])),
}
FORMS = (*FILES, "sidecars")
LINE_BASED = ("token.txt", "sidecars")  # a caption cannot hold a line break


def write(folder, form, dataset, save=str):
    """The path to give as the caption file. `save` changes each file's text."""
    folder.mkdir(parents=True, exist_ok=True)
    if form == "sidecars":
        for name, captions in dataset.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).touch()
            (folder / name).with_suffix(".txt").write_bytes(save("\n".join(captions)).encode())
        return folder
    content = save(FILES[form](dataset)).encode()
    (folder / form).write_bytes(gzip.compress(content) if form.endswith(".gz") else content)
    return folder / form
