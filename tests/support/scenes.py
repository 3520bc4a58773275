import re

from rlcap.ingest.download.scenes import COLOURS, SHAPES


def named_pairs(caption):
    """Each (colour, shape) that a caption of a demo scene names."""
    pattern = rf"\b({'|'.join(COLOURS)})\s+({'|'.join(SHAPES)})\b"
    return set(re.findall(pattern, caption.lower()))
