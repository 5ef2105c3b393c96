"""One trial as hindsight studies it: ten small frames a second, and what the scope was doing at each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from endorsi.evidence.video import resize
from endorsi.picture_motion import SIDE, detail_of, motion_between
from endorsi.research.evolution.trial import Trial
from endorsi.threads import Job, run_jobs
from endorsi_models.navigator.perception import SIDE_PX

Reals = NDArray[np.float64]
Click = tuple[int, float, float]  # a frame, then x and y from 0 to 1
Flags = NDArray[np.bool_]

STEP_S = 0.1
SURE = 0.2  # of the picture's motion, below which it is not used
# A frame advances if it is faster than half the trial's usual top speed, kept within these bounds.
LEAST_ADVANCE_MM_S, SURE_ADVANCE_MM_S = 0.02, 1.0
GUIDED = 0.05  # of the frames; fewer with a hint are a stray click
# A scope that moved less than this in its last moments had come to rest.
REST_MM, REST_S = 1.0, 0.7
# What was later taken back by more than this was no part of the way.
UNDONE_MM = 1.5
# So long before a person takes over, the policy was already going wrong.
BEFORE_TAKEOVER_S = 1.5


@dataclass(frozen=True)
class Journey:
    trial: Trial
    numbers: NDArray[np.int64]  # of the frames in the trial's video
    times_s: Reals
    pictures: Tensor  # uint8 [N, side, side, 3]
    # [N, 4]: the picture's zoom, shift down, shift right and clockwise turn since the last frame, or NaN
    moves: Reals
    commanded: Reals  # [N, 4]: the position by role, in millimetres and degrees
    by_hand: Flags
    hints: Reals  # [N, 2], as the person gave them
    delay_s: float = 0.0

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def succeeded(self) -> bool:
        return self.trial.outcome == "S"

    @property
    def overshot(self) -> bool:
        return not self.succeeded and self.trial.cause == "overshot"

    @property
    def went_wrong(self) -> bool:
        return not self.succeeded and self.trial.cause == "wrong way"

    def first(self, count: int) -> "Journey":
        rows = ("numbers", "times_s", "pictures", "moves", "commanded", "by_hand", "hints")
        return replace(self, **{name: getattr(self, name)[:count] for name in rows})

    def delayed(self, delay_s: float) -> "Journey":
        return replace(self, delay_s=delay_s)

    @cached_property
    def shown(self) -> Reals:
        """The position that each picture shows, which is the one commanded a delay earlier."""
        earlier_s = self.times_s - self.delay_s
        return np.stack([np.interp(earlier_s, self.times_s, axis) for axis in self.commanded.T], 1)

    @property
    def inserted_mm(self) -> Reals:
        return self.shown[:, 0]

    @cached_property
    def speeds_mm_s(self) -> Reals:
        return np.asarray(np.gradient(self.commanded[:, 0], self.times_s))

    @property
    def advancing(self) -> Flags:
        forward = self.speeds_mm_s[self.speeds_mm_s > LEAST_ADVANCE_MM_S]
        top_mm_s = float(np.percentile(forward, 90)) if len(forward) else 0.0
        return self.speeds_mm_s > min(max(top_mm_s / 2, LEAST_ADVANCE_MM_S), SURE_ADVANCE_MM_S)

    @property
    def rested(self) -> bool:
        """Whether it came to rest at its end."""
        # A person who let go, or turned round, has shown where to stop however short the pause was.
        if self.trial.by_hand and not self.advancing[-1]:
            return True
        return bool(np.ptp(self.commanded[self.times_s >= self.times_s[-1] - REST_S, 0]) < REST_MM)

    @property
    def guided(self) -> bool:
        """Whether hints chose its way. A drive that came to rest shows a route, with them or without."""
        return bool(self.hints.any(axis=1).mean() > GUIDED) and not (self.trial.by_hand and self.rested)

    @cached_property
    def on_the_way(self) -> Flags:
        """The frames that led to its end: none that was taken back, or that made a person take over."""
        least_later_mm = np.minimum.accumulate(self.inserted_mm[::-1])[::-1]
        takeovers_s = np.append(self.times_s[self.by_hand], np.inf)
        until_s = takeovers_s[np.searchsorted(takeovers_s, self.times_s)] - self.times_s
        trusted = self.trial.by_hand | self.by_hand | (until_s > BEFORE_TAKEOVER_S)
        return np.asarray(trusted & (self.inserted_mm <= least_later_mm + UNDONE_MM))

    @property
    def click(self) -> Click | None:
        """The label's, in the nearest of these frames, if the scope was in the same pose there."""
        if self.trial.label is None or self.trial.label.click is None:
            return None
        number, x, y = self.trial.label.click
        nearest, recording = int(np.abs(self.numbers - number).argmin()), self.trial.recording
        if self.numbers[0] <= number <= self.numbers[-1]:
            return nearest, x, y
        first_s, last_s = sorted(recording.frame_times_s[[number, self.numbers[nearest]]])
        ticks = recording.ticks
        moved = ticks["limited"][(ticks["time_s"] >= first_s + STEP_S) & (ticks["time_s"] < last_s)].any()
        return None if moved else (nearest, x, y)


def frame_numbers(trial: Trial) -> NDArray[np.int64]:
    """A frame each step, from the first motion until the scope has settled or has turned round."""
    recording = trial.recording
    ticks, times_s = recording.ticks, recording.frame_times_s
    moving_s = ticks["time_s"][ticks["limited"].any(axis=1)]
    if not len(moving_s):
        return np.zeros(0, np.int64)
    inserted_mm = recording.robot.by_role(ticks["position"] - ticks["position"][0])[:, 0]
    if inserted_mm[-1] < inserted_mm.max() / 2:
        deepest = inserted_mm >= inserted_mm.max() - REST_MM / 2
        end_s = ticks["time_s"][deepest][-1] + STEP_S
    else:
        # After the motors were stopped, the scope is still, but nobody brought it to rest.
        end_s = min(moving_s[-1] + 2 * REST_S, recording.motion_s)
    within = np.flatnonzero((times_s >= moving_s[0] - STEP_S) & (times_s <= end_s))
    _, first_of_each_step = np.unique(np.floor(times_s[within] / STEP_S + 0.25), return_index=True)
    return within[first_of_each_step]


def study(trials: Sequence[Trial]) -> list[Journey]:
    journeys: dict[str, Journey] = {}

    def job(trial: Trial) -> Job:
        journeys[trial.id] = _study(trial)
        yield

    run_jobs([job(trial) for trial in trials], "Reading", "trial")
    return [journeys[trial.id] for trial in trials]


def _study(trial: Trial) -> Journey:
    recording, numbers = trial.recording, frame_numbers(trial)
    wanted = set(numbers.tolist())
    pictures, details = [], []
    for number, pixels in enumerate(islice(recording.frames(), numbers[-1] + 1)):
        if number in wanted:
            pictures.append(resize(pixels, SIDE_PX))
            details.append(detail_of(resize(pixels, SIDE)))
    motions = [motion_between(*pair) for pair in pairwise(details)]
    moves = [motion.by_role if motion.confidence >= SURE else np.full(4, np.nan) for motion in motions]
    times_s, ticks = recording.frame_times_s[numbers], recording.ticks
    at_frames = ticks[np.searchsorted(ticks["time_s"], times_s - 1e-3).clip(max=len(ticks) - 1)]
    positions = [np.interp(times_s, ticks["time_s"], axis) for axis in ticks["position"].T]
    return Journey(
        trial=trial,
        numbers=numbers,
        times_s=times_s,
        pictures=torch.from_numpy(np.stack(pictures)),
        moves=np.array([np.zeros(4), *moves]),
        commanded=recording.robot.by_role(np.stack(positions, 1)),
        by_hand=at_frames["intervention"].astype(bool),
        hints=at_frames["hint"].astype(np.float64),
    )
