from rlcap import scratch


def test_a_packages_digest_covers_files_of_any_name_and_depth(tmp_path, monkeypatch):
    monkeypatch.setattr(scratch, "PACKAGE", tmp_path / "rlcap")
    names = ("__init__.py", "GRU.py", "_parts.py", "mine/__init__.py", "mine/cell.py")
    files = [tmp_path / "rlcap/models" / name for name in names]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    digests = {scratch.code_digest("rlcap.models.*")}
    for file in files:
        file.write_text("SIZE = 1")
        digests.add(scratch.code_digest("rlcap.models.*"))
    assert len(digests) == 1 + len(files)
