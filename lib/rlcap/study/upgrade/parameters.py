"""The first release's `params.yaml`, in today's form and with the same meaning."""

import re
import shutil
from pathlib import Path
from typing import Any

from rlcap.data.prepared import CAPTIONS, Prepared
from rlcap.data.splits import SPLITS
from rlcap.errors import UserError
from rlcap.settings.base import AUTO
from rlcap.settings.encoders import ENCODERS
from rlcap.settings.networks import NETWORKS
from rlcap.settings.params import PARAMS
from rlcap.settings.runs import RUNS
from rlcap.study.git import git
from rlcap.study.params_file import as_document, load_document, save_document
from rlcap.study.presets import own_preset
from rlcap.study.recipes import Preset
from rlcap.study.upgrade.additions import Additions
from rlcap.text.tokenizer import choose_tokenizer

OLD_CUSTOM_LENGTH = 30


def upgrade_params(study: Path, base: str, new: Path, additions: Additions) -> list[str]:
    """Write it into `new`, which holds the new presets. Returns what changes, in words."""
    params = new / PARAMS
    shutil.copyfile(study / PARAMS, params)
    written = git(study, "grep", "--no-line-number", "--no-color", "-h", "#", base, "--", "presets")
    try:
        values = load_document(params, re.findall(r"(?m)# (.*)$", written))
        notes = _upgrade(values, params, additions, study)
    except UserError as error:
        raise UserError(str(error).replace(str(params), str(PARAMS))) from None
    except (KeyError, TypeError, AttributeError):
        raise UserError(
            f"{PARAMS}: not a valid study; `python stages/prepare.py` says why"
        ) from None
    values.ca.comment = _without(values.ca.comment, written)
    save_document(values, params)
    return notes


def _upgrade(values: Any, params: Path, additions: Additions, study: Path) -> list[str]:
    preset, notes = own_preset(values, params), []
    for key, place in (("preset", 0), ("precision", list(values).index("seeds") + 2)):
        if key not in values:
            values.insert(place, key, "float32" if key == "precision" else preset.values[key])
            notes.append(f"{key}: {values[key]} is added")
    for key in ("format", "tokenizer"):
        if key not in values["data"]:
            as_before = key == "tokenizer" and _is_precut(study / "data/prepared")
            values["data"][key] = "ptb" if as_before else AUTO
            notes.append(f"data.{key}: {values['data'][key]} is added")
    corpora = values["corpora"]
    at_old_length = [name for name in corpora if corpora[name]["max_length"] == OLD_CUSTOM_LENGTH]
    if values["data"]["name"] == "custom" and at_old_length and _may_cut(study / "data/prepared"):
        for name in at_old_length:
            corpora[name]["max_length"] = AUTO
            notes.append(f"corpora.{name}.max_length becomes auto, so that no caption is cut")

    notes += [f"{key} is removed, as nothing read it" for key in _drop_unread(values, additions)]
    _shorten(values, preset)
    return [*notes, "settings at their defaults are left out, and each key is explained once"]


def _is_precut(prepared: Path) -> bool:
    """Such a study's models write with spaces, and under `auto` would have to go."""
    examples = Prepared(prepared).examples(SPLITS) if (prepared / CAPTIONS).exists() else []
    return choose_tokenizer(text for each in examples for text in each.captions) == "precut"


def _may_cut(prepared: Path) -> bool:
    """If the old length is known to cut nothing, it stays, or the models would have to go."""
    if not (prepared / CAPTIONS).exists():
        return True
    examples = Prepared(prepared).examples(SPLITS)
    return any(len(tokens) >= OLD_CUSTOM_LENGTH for each in examples for tokens in each.tokens)


def _drop_unread(values: Any, additions: Additions) -> list[str]:
    """The first release let an encoder, a run or a network have the keys of other types."""
    unread = []
    for name, encoder in values["features"].items():
        unread += _drop(encoder, ENCODERS.foreign(encoder), f"features.{name}")
    for name, run in values["runs"].items():
        unread += _drop(run, RUNS.foreign(run), f"runs.{name}")
        if network := run.get("network"):
            foreign = NETWORKS.foreign(network)
            if own := additions.policies.get(network["architecture"]):
                foreign = [key for key in network if key in NETWORKS.fields.keys() - own.keys]
            unread += _drop(network, foreign, f"runs.{name}.network")
    return unread


def _shorten(values: Any, preset: Preset) -> None:
    """To the preset's form, except where the user has written a comment."""
    for name, run in values["runs"].items():
        no_longer_shown = (RUNS.fields.keys() & run) - set(preset.values["runs"].get(name, run))
        for key in no_longer_shown:
            if run[key] == RUNS.fields[key].default and not _has_comment(run, key):
                del run[key]
    for section, name in (key.split(".") for key in preset.repeats):
        group, entry = values[section], values[section].get(name)
        if entry and not any([_has_comment(group, name), *(_has_comment(entry, k) for k in entry)]):
            group.ca.items.pop(name, None)
            group[name] = as_document(entry, f"{section}.{name}", preset.repeats)


def _drop(group: Any, keys: list[str], where: str) -> list[str]:
    for key in keys:
        del group[key]
    return [f"{where}.{key}" for key in keys]


def _has_comment(group: Any, key: str) -> bool:
    return "#" in str(group.ca.items.get(key, ""))


def _without(header: Any, written: str) -> Any:
    """The comments at the top of the file, less those that rlcap wrote."""
    own = header and [line for line in header[1] or () if line.value.strip() not in written]
    return [None, own] if own else None
