import sys

import pytest


@pytest.fixture
def fake_java(tmp_path, monkeypatch):
    """Empties the PATH, and gives a function that puts Python code there as `java`, or `mvn`."""
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(code, name="java"):
        (tmp_path / name).write_text(f"#!{sys.executable}\n{code}")
        (tmp_path / name).chmod(0o755)

    return install
