"""Tell a run that has diverged or collapsed from one that is merely young.

A healthy run may write nothing, or one caption for all photos, for some hundred steps. So poor
captions alone stop a run only once it has had its chance.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from rlcap.settings.networks import PretrainedNetwork
from rlcap.settings.runs import Run
from rlcap.training.history import History

BEYOND_GUESSING = 1.5  # times the loss of a uniform guess, which healthy runs never reach
LEARNT = 0.2  # a score of captions that no untrained policy gets
COLLAPSED = 0.1  # of the best score so far
FEW_PHOTOS = 100  # on fewer, a lucky caption or two can make such a score
TRIAL_STEPS, TRIAL_PHOTOS = 50, 600  # a run that is short of both only tries the pipeline
PATIENCE = 2000  # steps, after the warm-up
LEAST_R_SQUARED = -1  # twice the error of a constant; no other score is ever negative
STUTTER = 3  # a caption of no more different words, each said thrice on average


def starts_at_random(run: Run) -> bool:
    return run.new_network is not None and not isinstance(run.new_network, PretrainedNetwork)


def is_trial(steps: int, run: Run) -> bool:
    return steps < TRIAL_STEPS and steps * run.batch_size < TRIAL_PHOTOS


def divergence(logs: Mapping[str, float], history: History, networks: Any) -> str | None:
    """The sign of it in the logs of the step that follows `history`."""
    if not math.isfinite(logs["loss"] + logs["gradient_norm"]):
        return "the loss or its gradient is not finite"
    if history.step and (loss := logs.get("token_loss")):
        guess = math.log(networks["policy"].vocabulary_size)
        # A model that was trained for something else may begin worse than a guess.
        if loss > BEYOND_GUESSING * max(guess, history.first_token_loss):
            return f"the loss is {loss:.1f} a word, where a blind guess has {guess:.1f}"
    return None


def collapse(history: History, run: Run, photos: int, flaw: str | None) -> str | None:
    """What is wrong after the latest validation of so many `photos`, and the remedy."""
    epoch, score = history.curve[-1]["epoch"], history.curve[-1]["score"]
    start, best = history.curve[0]["score"], max(row["score"] for row in history.curve)
    is_sure = best >= LEARNT if photos >= FEW_PHOTOS else flaw and start >= LEARNT
    if is_sure and score < COLLAPSED * best:
        fall = f"its validation score fell from {best:.3f} to {score:.3f}"
        remedy = "try a lower lr" + ", or see what the reward pays for" * bool(run.reward_terms)
        return f"collapsed in epoch {epoch}: {fall}{f', and {flaw}' if flaw else ''}; {remedy}"

    is_over = epoch == run.epochs and not is_trial(history.step, run)
    is_late = history.step * (1 - run.warmup / epoch) >= PATIENCE
    if flaw and (is_over or is_late) and (best < LEARNT or (is_over and history.best == epoch)):
        sign = flaw
    elif is_over and starts_at_random(run) and history.best == 0:
        sign = "no epoch validated better than its random start"
    elif is_over and best < LEAST_R_SQUARED:
        sign = f"it foresees the reward worse than a constant does (R² {best:.1f})"
    else:
        return None
    return f"has not learnt in {history.step:,} steps: {sign}; try another lr, or more steps"


def caption_flaw(captions: Sequence[str]) -> str | None:
    """If most of them are no captions at all. Each is tokens joined by spaces."""
    stutters = [caption for caption in captions if _stutters(caption.split())]
    empty = captions.count("")
    if 2 * (len(stutters) + empty) <= len(captions):
        return None
    if empty >= len(stutters):
        return f"{empty:,} of its {len(captions):,} captions are empty"
    example = " ".join(stutters[0].split()[:8])
    return f'{len(stutters):,} of its {len(captions):,} captions repeat themselves ("{example}")'


def _stutters(words: Sequence[str]) -> bool:
    return 0 < len(set(words)) <= min(STUTTER, len(words) / STUTTER)
