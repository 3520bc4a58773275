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


def test_an_import_is_found_wherever_it_stands(tmp_path):
    (tmp_path / "module.py").write_text(
        "class A:\n def f(self):\n  try: import a\n  except E: import b\n  else: import c\n"
        "  finally: import d\n"
        "match x:\n case 1:\n  with y: import e\n"
        "if lambda: x if y else z: import f\nelse: import g\n"
    )
    assert set(scratch.imported_names(tmp_path / "module.py")) == set("abcdefg")
