"""Training steps that a GPU replays. A recording must first do what the ordinary step does."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rlcap.data.batches import Batch
from rlcap.training import graphs
from rlcap.training.checkpoint import TrainingState
from rlcap.training.objective import Clock, Progress

CHECKED = 3  # replays of each recording, on as many batches
KEPT = 2  # recordings, one for each of S3's agents
RECENT = 4  # steps. One that is like none of them, such as an epoch's last, is not recorded.
# Sums on a GPU vary in their order. Of the change that the step makes; for a log, of its value:
CHANGES_AGREE, LOGS_AGREE = 0.02, 1e-3


class Logged(NamedTuple):
    names: tuple[str, ...]
    values: Tensor  # still on the device


Update = Callable[[Batch, Progress], Logged]


class Unfit(Exception):
    """Why steps cannot be replayed."""


@dataclass(frozen=True)
class Kind:
    """All about a step that a recording of it would hold fixed."""

    shapes: tuple[Any, ...]
    answers: list[tuple[Callable[[Clock], Any], Any]]

    def fits(self, shapes: tuple[Any, ...], clock: Clock) -> bool:
        return shapes == self.shapes and all(ask(clock) == said for ask, said in self.answers)


@dataclass
class Recording:
    kind: Kind
    batch: Batch  # it reads these very tensors
    launch: Callable[[], None]
    logged: Logged  # and writes this one
    checked: int = 0

    def __call__(self, batch: Batch, progress: Progress) -> Logged:
        for own, new in zip(_tensors(self.batch), _tensors(batch), strict=True):
            own.copy_(new)
        self.launch()
        return self.logged._replace(values=self.logged.values.clone())


class Replayer:
    """`update` takes a step. `seed` restarts that step's random numbers."""

    def __init__(self, update: Update, seed: Callable[[Clock], None], state: TrainingState) -> None:
        self.update = update
        self.seed = seed
        self.state = state
        self.recordings: deque[Recording] = deque(maxlen=KEPT)
        self.recent: deque[Kind] = deque(maxlen=RECENT)

    def __call__(self, batch: Batch, progress: Progress) -> Logged:
        """If this raises `Unfit`, the state is as it was before."""
        shapes, clock = (shapes_of(batch), *progress.memory), progress.clock
        recording = next((r for r in self.recordings if r.kind.fits(shapes, clock)), None)
        if recording is not None and recording.checked == CHECKED:
            self.recent.append(recording.kind)
            return recording(batch, progress)
        kind = next((kind for kind in self.recent if kind.fits(shapes, clock)), None)
        if recording is None and kind is None:
            logged = self.update(batch, progress)
            self.recent.append(Kind(shapes, progress.answers))
            return logged

        before = None
        try:
            before = _copy(self.state.changing())
            if recording is None and kind is not None:
                recording = self._record(kind, batch, progress)
            assert recording is not None
            return self._check(recording, batch, progress, before)
        except (Unfit, torch.OutOfMemoryError) as error:
            if before is not None:
                self._restore(before)
            if isinstance(error, Unfit):
                raise
            raise Unfit("the GPU has no room to check a replay") from None

    def _record(self, kind: Kind, batch: Batch, progress: Progress) -> Recording:
        if len(self.recordings) == KEPT:
            self.recordings.popleft()  # before the next one needs its memory
        own = _cloned(batch)
        try:
            launch, logged = graphs.record(lambda: self.update(own, progress))
        except Exception as error:  # if the fault is the step's own, the ordinary step will show it
            cause = str(error).strip().partition("\n")[0]
            raise Unfit(f"a step cannot be recorded: {cause}") from None
        self.recordings.append(recording := Recording(kind, own, launch, logged))
        return recording

    def _check(
        self, recording: Recording, batch: Batch, progress: Progress, before: dict[str, Tensor]
    ) -> Logged:
        """Take the step both ways, from the same state and with the same random numbers."""

        def outcome(step: Update) -> tuple[Logged, dict[str, Tensor]]:
            self._restore(before)
            self.seed(progress.clock)
            return step(batch, progress), _copy(self.state.changing())

        (expected, ordinary), (logged, replayed) = outcome(self.update), outcome(recording)
        agree = logged.values.isclose(expected.values, LOGS_AGREE, LOGS_AGREE, equal_nan=True)
        differing = [name for name, same in zip(logged.names, agree, strict=True) if not same]
        for name, start in before.items():
            gap, change = ((other - ordinary[name]).norm() for other in (replayed[name], start))
            if change.isfinite() and not gap <= CHANGES_AGREE * change:
                differing.append(name)
        if differing:
            raise Unfit(f"a replay differs from the ordinary step in {', '.join(differing)}")
        recording.checked += 1
        return logged

    def _restore(self, copies: dict[str, Tensor]) -> None:
        for name, tensors in self.state.changing().items():
            parts = copies[name].split([tensor.numel() for tensor in tensors])
            for tensor, part in zip(tensors, parts, strict=True):
                tensor.copy_(part.view_as(tensor))


def shapes_of(batch: Batch) -> tuple[torch.Size, ...]:
    return tuple(tensor.shape for tensor in _tensors(batch))


def _tensors(batch: Batch) -> Iterator[Tensor]:
    parts = batch.index, batch.tokens, batch.photo, *vars(batch.features).values()
    return (part for part in parts if part is not None)


def _cloned(batch: Batch) -> Batch:
    own = {name: getattr(batch, name).clone() for name in ("index", "tokens", "photo")}
    return replace(batch, features=batch.features.map(Tensor.clone), **own)


def _copy(kinds: dict[str, list[Tensor]]) -> dict[str, Tensor]:
    return {name: torch.cat([t.flatten() for t in tensors]) for name, tensors in kinds.items()}
