"""Keep part of a study: `rlcap remove`, and `--only` of `rlcap init`."""

import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import filter as matching
from itertools import count
from pathlib import Path
from typing import Any

from rlcap.errors import UserError
from rlcap.settings.base import NONE, check_known
from rlcap.settings.recipes import SLOTS, Values, lineage, run_name
from rlcap.settings.rules import check_study
from rlcap.study.params_file import load_document, save_document
from rlcap.study.preset_files import PRESETS, preset_names

Key = tuple[str, str]  # a section, and the name of an entry in it

SECTIONS = ("runs", "variants")
REMOVED = "removed"
# What the stages write for an entry. Left in place, it would count as the report's input.
OUTPUTS = {
    "runs": (
        *("models/{}", "reports/live/{}", "reports/curves/{}.csv"),
        *("reports/history/{}.json", "reports/training/{}.json"),
    ),
    "variants": (
        *("reports/captions/{}.json", "reports/captions/{}", "reports/details/{}.json"),
        *("reports/metrics/{}.json", "reports/validation/{}.json"),
    ),
    "features": ("data/features/{}.h5",),
}


@dataclass(frozen=True)
class Removed:
    entries: dict[str, list[str]]  # by section
    headline: str | None  # the new one, if the old one has gone
    folder: Path  # with the earlier `params.yaml`, and their models and results


def remove_entries(names: Sequence[str], params: Path) -> Removed:
    """The runs and variants of these names, all that builds on them, and features left unused."""
    preset_names(params.parent / PRESETS)
    values = load_document(params)
    needed = {run for _, entry in _entries(values) for run in _sources(entry)}
    missing = needed.difference(values.get("runs") or ())
    deleted_by_hand = [name for name in names if name in missing and name.isidentifier()]
    if not deleted_by_hand:
        check_study(values, params)
    named = _named([name for name in names if name not in deleted_by_hand], values, str(params))
    gone = _with_dependants(named | {("runs", name) for name in deleted_by_hand}, values)

    features, headline = list(values["features"]), values["headline"]
    keys = [key for key, _ in _entries(values) if key in gone]
    _drop(values, keys, f"{params}: without {', '.join(names)},")
    check_study(values, params)
    entries = {section: [name for own, name in keys if own == section] for section in SECTIONS}
    entries["runs"] += deleted_by_hand
    entries["features"] = [name for name in features if name not in values["features"]]

    folder = next(p for n in count(1) if not (p := params.parent / REMOVED / str(n)).exists())
    folder.mkdir(parents=True)
    shutil.copy(params, folder)
    save_document(values, params)
    _move_outputs(entries, params.parent, folder)
    return Removed(entries, None if values["headline"] == headline else values["headline"], folder)


def _with_dependants(keys: set[Key], values: Values) -> set[Key]:
    runs = {name for section, name in keys if section == "runs"}
    more = {key for key, entry in _entries(values) if runs.intersection(_sources(entry))} - keys
    return _with_dependants(keys | more, values) if more else keys


def _with_sources(keys: set[Key], values: Values) -> set[Key]:
    more = {("runs", run) for key, e in _entries(values) if key in keys for run in _sources(e)}
    return _with_sources(keys | more, values) if more - keys else keys


def _move_outputs(entries: Mapping[str, Sequence[str]], study: Path, folder: Path) -> None:
    for section, names in entries.items():
        for path in (output.format(name) for name in names for output in OUTPUTS[section]):
            if (study / path).exists():
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(study / path, folder / path)


def keep_only(names: Sequence[str], values: Values) -> None:
    """The runs and variants of these names, with the runs, recipes and features that they need."""
    kept, entries = _with_sources(_named(names, values, "--only"), values), dict(_entries(values))
    _drop(values, entries.keys() - kept, f"--only: with {', '.join(names)} alone,")
    used = {name for key in kept for name in lineage(entries[key], values["recipes"], "--only")}
    values["recipes"] = {name: each for name, each in values["recipes"].items() if name in used}


def _named(patterns: Sequence[str], values: Values, where: str) -> set[Key]:
    """A pattern is a name or has a `*`, and may begin with its section, as in `variants.sl`."""
    keys = [key for key, _ in _entries(values)]
    found: set[Key] = set()
    for pattern in patterns:
        own = {key for key in keys if matching([key[1], ".".join(key)], run_name(pattern))}
        if not own:
            check_known(pattern, dict.fromkeys(name for _, name in keys), where)
        found |= own
    return found


def _drop(values: Values, keys: Collection[Key], where: str) -> None:
    used = {entry.get("features") for _, entry in _entries(values)}
    repeated = _with_sources({("runs", name) for name in values.get("repeated") or ()}, values)
    for section, name in keys:
        del values[section][name]
    if not values["variants"]:
        raise UserError(f"{where} no variant would be left, and a study needs one")
    for name in used - {entry.get("features") for _, entry in _entries(values)}:
        values["features"].pop(name, None)
    if values.get("repeated"):  # what a dropped run built on keeps its seeds
        values["repeated"][:] = [name for name in values["runs"] if ("runs", name) in repeated]
    if values["headline"] not in values["variants"]:
        values["headline"] = list(values["variants"])[-1]
    gone, report = {name for section, name in keys if section == "variants"}, values["report"]
    for name in gone & set(report.get("names", ())):
        del report["names"][name]
    for figure in (report[key] for key in ("lookahead", "gate") if key in report):
        if figure.get("variant") in gone:
            del figure["variant"]


def _entries(values: Values) -> Iterator[tuple[Key, Any]]:
    for section in SECTIONS:
        entries = values[section] if isinstance(values.get(section), dict) else {}
        yield from (((section, n), each) for n, each in entries.items() if isinstance(each, dict))


def _sources(entry: Values) -> list[str]:
    """The runs whose models it needs."""
    models = [*(entry.get(slot, NONE) for slot in ("run", *SLOTS)), *(entry.get("members") or ())]
    return [run_name(model) for model in models if model != NONE]
