"""The ranges in pyproject.toml, against the versions that the tests run with."""

import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support.study import PROJECT

DECLARED = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["dependencies"]
RANGES = {canonicalize_name(each.name): each.specifier for each in map(Requirement, DECLARED)}
LINES = (PROJECT / "requirements.txt").read_text().splitlines()[1:]
PINNED = {canonicalize_name(name): version for name, version in (x.split("==") for x in LINES)}


@pytest.mark.parametrize("name", ["dvc", "dvclive"])
def test_a_library_whose_internals_we_use_is_held_to_the_tested_series(name):
    major, minor, _ = PINNED[name].split(".")
    assert PINNED[name] in RANGES[name] and f"{major}.{int(minor) + 1}" not in RANGES[name]


@pytest.mark.parametrize(
    ("name", "broken"),
    [
        ("h5py", "3.10.0"),  # does not import beside the NumPy 2 that imagecodecs needs
        ("transformers", "5.2.0"),  # cannot load SigLIP's tokenizer
    ],
)
def test_a_version_that_is_known_to_fail_is_not_admitted(name, broken):
    assert PINNED[name] in RANGES[name] and broken not in RANGES[name]
