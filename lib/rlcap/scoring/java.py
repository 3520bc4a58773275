"""What METEOR and SPICE need from the machine, checked before any slow work starts."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from rlcap.errors import UserError

CORENLP_JARS = ("stanford-corenlp-3.6.0.jar", "stanford-corenlp-3.6.0-models.jar")
CORENLP_URL = "http://nlp.stanford.edu/software/stanford-corenlp-full-2015-12-09.zip"


def require_java(metrics: Sequence[str], spice_jars: Path | None) -> None:
    """Refuse metrics that this machine cannot compute, and say what to install."""
    wanted = [metric for metric in ("meteor", "spice") if metric in metrics]
    if wanted and shutil.which("java") is None:
        raise UserError(
            f"Java is needed for {' and '.join(wanted)}, but there is no `java` on the PATH; "
            "install a Java runtime (Debian and Ubuntu: `apt install default-jre-headless`), "
            "or ask only for bleu, rouge_l and cider"
        )
    if "spice" not in metrics:
        return
    remedy = f"unzip {CORENLP_URL} and give its folder as eval.spice_jars or --spice-jars"
    if spice_jars is None:
        raise UserError(f"spice needs Stanford CoreNLP 3.6.0; {remedy}")
    missing = [name for name in CORENLP_JARS if not (spice_jars / name).is_file()]
    if missing:
        raise UserError(f"{spice_jars}: no {' or '.join(missing)}, which spice needs; {remedy}")
