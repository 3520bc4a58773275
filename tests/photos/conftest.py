import logging

import pytest


@pytest.fixture(autouse=True)
def silence(capfd, caplog, recwarn):
    """No file, however odd, makes a library print, log or warn."""
    yield
    logged = [each for each in caplog.get_records("call") if each.levelno >= logging.WARNING]
    assert (capfd.readouterr().err, logged, [str(w.message) for w in recwarn]) == ("", [], [])
