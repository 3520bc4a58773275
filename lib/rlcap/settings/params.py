"""Reading `params.yaml`."""

from pathlib import Path
from typing import Any

import yaml

from rlcap.errors import UserError
from rlcap.files import read_text
from rlcap.settings.base import build, check_known

PARAMS = Path("params.yaml")


def read_yaml(path: Path) -> Any:
    try:
        return yaml.safe_load(read_text(path))
    except yaml.YAMLError as error:
        raise UserError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None


class Params:
    """A stage sees only what it asks for with `get`, which must be what `dvc.yaml` declares."""

    def __init__(self, path: Path = PARAMS) -> None:
        self._path, self._values = path, read_yaml(path)

    def get(self, key: str, kind: Any) -> Any:
        value = self._values
        for part in key.split("."):
            check_known(part, value, f"{self._path}: {key}")
            value = value[part]
        return build(kind, value, f"{self._path}: {key}")
