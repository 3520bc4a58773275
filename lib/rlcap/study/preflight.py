"""What each stage asks first: is the whole study valid, can this machine finish it, and are its
inputs guarded and watched? It must be quick, so it imports torch only to try a GPU."""

import os
import shutil
from pathlib import Path

from rlcap.errors import clean_exit
from rlcap.models.adapter import require_peft
from rlcap.models.smolvlm import check_image_size, locate, mark_ids
from rlcap.runtime.hub import require_access
from rlcap.scoring.java import require_java
from rlcap.settings.encoders import PooledFeatures, TowerFeatures
from rlcap.settings.networks import PretrainedNetwork
from rlcap.settings.params import PARAMS, read_yaml
from rlcap.settings.rules import Study, check_study
from rlcap.study.gitignore import keep_out_of_git
from rlcap.study.system import refuse_windows
from rlcap.training.card_edits import update_cards
from rlcap.watch import watch_files


def guard_inputs(study: Study, folder: Path) -> None:
    beside = {name: encoder.config_files for name, encoder in study.features.items()}
    keep_out_of_git(study.data.root, study.data.captions, study.eval.spice_jars, study=folder)
    for name, encoder in study.features.items():
        keep_out_of_git(encoder.source, *beside[name], study=folder)
    watch_files(beside, folder)


def check_pretrained(study: Study) -> None:
    """Training would find these faults only once all photos are encoded."""
    runs = study.runs.values()
    used = {run.features for run in runs if isinstance(run.new_network, PretrainedNetwork)}
    for name, tower in study.features.items():
        if name in used and isinstance(tower, TowerFeatures):
            require_peft()
            model, revision = locate(tower.model, tower.revision, tower.source)
            check_image_size(model, revision, tower.image_size)
            mark_ids(model, revision)


def check_encoding(study: Study) -> None:
    """The features stage would find these faults only once all photos are downloaded."""
    due = [e for name, e in study.features.items() if not Path(f"data/features/{name}.h5").exists()]
    for encoder in due:
        if isinstance(encoder, PooledFeatures) and encoder.source is None:
            require_access(encoder.model, encoder.revision, "config.json")
    if due and _is_to_use_a_gpu():
        from rlcap.runtime.device import find_device, refuse_an_idle_gpu, require_precision

        refuse_an_idle_gpu()
        require_precision(study.precision, find_device())


def _is_to_use_a_gpu() -> bool:
    """Of this machine. A cluster's stages run on others."""
    named = os.environ.get("RLCAP_DEVICE")
    has_one = named != "cpu" if named else shutil.which("nvidia-smi") is not None
    return has_one and shutil.which("sbatch") is None


if __name__ == "__main__":
    with clean_exit():
        refuse_windows()
        checked = check_study(read_yaml(PARAMS), PARAMS)
        require_java(checked.eval.metrics_of(*checked.variants.values()), checked.eval.jars)
        check_pretrained(checked)
        check_encoding(checked)
        guard_inputs(checked, Path())
        update_cards()  # before DVC can delete an edited one
