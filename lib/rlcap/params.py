"""Reading `params.yaml`. The whole file is checked first, so a mistake stops the first stage."""

from pathlib import Path
from typing import TypeVar

import yaml

from rlcap.errors import UserError
from rlcap.files import read_text
from rlcap.java import require_java
from rlcap.rules import check_known, check_study
from rlcap.schema import build

T = TypeVar("T")

PARAMS = Path("params.yaml")


class Params:
    """A stage sees only what it asks for with `get`, which must be what `dvc.yaml` declares."""

    def __init__(self, path: Path = PARAMS) -> None:
        try:
            self._values = yaml.safe_load(read_text(path))
        except yaml.YAMLError as error:
            raise UserError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None
        self._path = path
        evaluation = check_study(self._values, path).eval
        require_java(evaluation.metrics, evaluation.jars)

    def get(self, key: str, kind: type[T]) -> T:
        value = self._values
        for part in key.split("."):
            check_known(part, value, f"{self._path}: {key}")
            value = value[part]
        return build(kind, value, f"{self._path}: {key}")
