import shutil

import pytest
import yaml

from rlcap.watch import always_list_files, watch_files
from support.study import PROJECT


@pytest.mark.parametrize("saved_again", [False, True])
def test_edits_to_the_pipeline_change_nothing_else_and_can_be_taken_back(tmp_path, saved_again):
    pipeline = shutil.copy(PROJECT / "dvc.yaml", tmp_path / "dvc.yaml")
    expected = yaml.safe_load(pipeline.read_text())
    if saved_again:
        pipeline.write_text(yaml.safe_dump(expected))
    original, files = pipeline.read_text(), [tmp_path / name for name in ('a "é", #1', "b", "c")]
    for file in files:
        file.touch()
    for _ in range(2):
        always_list_files(True, tmp_path)
        watch_files({"one": files[:2]}, tmp_path)
        watch_files({"two": files[1:]}, tmp_path)
    expected["stages"]["download"]["always_changed"] = True
    for dep in ("${data.root}", "${data.captions}"):
        expected["stages"]["download"]["deps"].remove(dep)
    expected["stages"]["features"]["do"]["deps"][:0] = map(str, files[1:])
    assert yaml.safe_load(pipeline.read_text()) == expected

    always_list_files(False, tmp_path)
    watch_files({}, tmp_path)
    assert yaml.safe_load(pipeline.read_text()) == yaml.safe_load(original)
    assert saved_again or pipeline.read_text() == original
