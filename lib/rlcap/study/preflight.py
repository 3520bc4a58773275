"""What each stage asks first: is the whole study valid, and are its inputs guarded and watched?"""

from pathlib import Path

from rlcap.errors import clean_exit
from rlcap.scoring.java import require_java
from rlcap.settings.params import PARAMS, read_yaml
from rlcap.settings.rules import Study, check_study
from rlcap.study.gitignore import keep_out_of_git
from rlcap.watch import watch_files


def guard_inputs(study: Study, folder: Path) -> None:
    beside = {name: encoder.config_files for name, encoder in study.features.items()}
    keep_out_of_git(study.data.root, study.data.captions, study.eval.spice_jars, study=folder)
    for name, encoder in study.features.items():
        keep_out_of_git(encoder.source, *beside[name], study=folder)
    watch_files(beside, folder)


if __name__ == "__main__":
    with clean_exit():
        checked = check_study(read_yaml(PARAMS), PARAMS)
        require_java(checked.eval.metrics_of(*checked.variants.values()), checked.eval.jars)
        guard_inputs(checked, Path())
