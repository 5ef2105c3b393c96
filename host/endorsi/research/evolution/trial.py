"""One attempt, as a recipe sees it: the sealed recording and its label."""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from endorsi.evidence.outcomes import Outcome
from endorsi.evidence.recordings import Recording
from endorsi.evidence.tables import Stage
from endorsi.evidence.trials import TELEOP, Label
from endorsi.evidence.video import RATE_HZ, Image, resize
from endorsi.robot.robot import Robot
from endorsi.training.samples import Commands
from endorsi_core import CHUNK_STEPS
from endorsi_models.spec import PolicySpec

# The reasons of ticks that followed a plan. At a travel limit, the other axes still do.
FOLLOWED_A_PLAN = ("none", "travel_limit")
# Frame and tick clocks may differ by this much and still mean the same step.
HALF_TICK_S = 0.5 / RATE_HZ


@dataclass(frozen=True)
class Trial:
    recording: Recording
    label: Label | None
    stage: Stage = "proposed"  # of `chunks`: before the profile, or `limited` for what was executed
    units: Robot | None = None  # whose axes and units `chunks` are in; by default, its own robot's

    @property
    def id(self) -> str:
        return self.recording.header.id

    @property
    def outcome(self) -> Outcome | None:
        return self.label.outcome if self.label else None

    @property
    def cause(self) -> str:
        return self.label.cause.strip().lower() if self.label else ""

    @property
    def by_hand(self) -> bool:
        """Whether it is a person's drive, and no candidate's trial."""
        return self.recording.header.arming.candidate == TELEOP

    @cached_property
    def assisted(self) -> bool:
        return not self.by_hand and bool(self.recording.ticks["intervention"].any())

    @property
    def robot(self) -> Robot:
        return self.units or self.recording.robot

    @cached_property
    def _driven(self) -> NDArray[np.void]:
        """A drive's ticks in which the person drove, or a candidate's in which it did."""
        ticks = self.recording.ticks
        if self.by_hand:
            return np.asarray(ticks[ticks["intervention"].astype(bool)])
        followed = np.isin(ticks["reason"], FOLLOWED_A_PLAN) & np.isfinite(ticks["proposed"]).all(axis=1)
        return np.asarray(ticks[followed & ~ticks["intervention"].astype(bool)])

    @cached_property
    def steps(self) -> NDArray[np.int64]:
        """The valid steps, as frame numbers: the frames after which the next tick followed a plan."""
        times_s = self.recording.frame_times_s + HALF_TICK_S
        driven_s = np.append(self._driven["time_s"], np.inf)
        return np.flatnonzero(driven_s[np.searchsorted(driven_s, times_s)] - times_s <= 1 / RATE_HZ)

    @property
    def ineligibility(self) -> str | None:
        """Why no recipe may learn from it, if that is so. It still counts in every denominator."""
        if self.label is None:
            return "it has no outcome"
        if len(self.steps) < CHUNK_STEPS and not self.assisted:
            return f"only {len(self.steps)} of its frames have a command, and a chunk needs {CHUNK_STEPS}"
        return None

    def chunks(self, numbers: NDArray[np.int64]) -> Commands:
        """The commands from each of these frames on: [N, 8, axes]."""
        times_s = self.recording.frame_times_s[numbers, None] + np.arange(CHUNK_STEPS) / RATE_HZ
        # A person who lets go means the scope to stop, while a policy with no plan means nothing.
        ticks, stage = (self.recording.ticks, "limited") if self.by_hand else (self._driven, self.stage)
        nearest = np.searchsorted(ticks["time_s"], times_s - HALF_TICK_S)
        commands = ticks[stage][nearest.clip(max=len(ticks) - 1)]
        return np.asarray(commands @ self.recording.robot.conversion_to(self.robot), np.float32)

    def frames(self, numbers: NDArray[np.int64], spec: PolicySpec) -> Image:
        """What a policy saw at these frames: [N, spec.frames, side, side, 3], newest first."""
        if not len(numbers):  # a person may have driven all through an assisted trial
            return np.zeros((0, spec.frames, spec.side_px, spec.side_px, 3), np.uint8)
        times_s = self.recording.frame_times_s
        earlier_s = times_s[numbers, None] - np.arange(spec.frames) / RATE_HZ
        wanted = np.searchsorted(times_s, earlier_s - HALF_TICK_S)
        wanted[:, 0] = numbers
        needed = set(wanted.ravel().tolist())
        video = enumerate(islice(self.recording.frames(), wanted.max() + 1))
        decoded = np.stack([resize(pixels, spec.side_px) for number, pixels in video if number in needed])
        return decoded[np.searchsorted(sorted(needed), wanted)]
