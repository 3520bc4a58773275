import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of public datasets that RLCAP_DATA names."""
    if not os.environ.get("RLCAP_DATA"):
        pytest.skip("RLCAP_DATA is not set")
    return Path(os.environ["RLCAP_DATA"]).resolve()


def pytest_collection_modifyitems(items):
    """The longest first, so that neither worker is left alone with one at the end."""
    items.sort(key=lambda item: item.path.parent.name != "pipeline")
