"""An episode as it was recorded, whatever its format, and its resampling to 20 Hz."""

import re
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from endorsi.data.notices import Notices
from endorsi.errors import Refusal
from endorsi.evidence.episodes import MAX_EPISODE_S, SplitName
from endorsi.evidence.outcomes import Outcome
from endorsi.evidence.video import RATE_HZ

Times = NDArray[np.float64]
Picture = NDArray[Any]  # height x width x 3, RGB, of any depth
# Rising frame numbers in, those frames out.
Pictures = Callable[[Sequence[int]], Generator[Picture, None, None]]

# Logs round their times, so a command this much later than a step still counts as in force.
ROUNDING_S = 0.001
# An interval this many times the usual one is a gap.
GAP_FACTOR = 2.5
MAX_FRAME_GAP_S = 10.0


class Unalignable(Refusal):
    """A recording's times make no episode."""


@dataclass(frozen=True)
class Channel:
    """Readings beside the commands, such as a sensor's."""

    values: NDArray[Any]  # [rows, width]
    times_s: Times | None = None  # on the frames' clock; None if the rows are those of the commands


@dataclass(frozen=True)
class RawEpisode:
    name: str
    frame_times_s: Times
    pictures: Pictures
    commands: NDArray[np.floating[Any]]  # [rows, axes]
    # On the frames' clock. None: there is one row per frame, and the two stay together.
    command_times_s: Times | None = None
    extras: Mapping[str, Channel] = field(default_factory=dict)
    captured_s: Times | None = None  # the frames' measured times, if they were resampled before
    outcome: Outcome | None = None
    split: SplitName = "train"  # another split keeps it out of training
    details: Mapping[str, Any] = field(default_factory=dict)
    notices: Notices = field(default_factory=dict)


class Correspondence(msgspec.Struct, frozen=True):
    """How an episode's frames and commands matched before resampling. It is kept in the episode's details."""

    frames: int
    rows: int
    frames_without_command: int
    rows_without_frame: int
    longest_command_gap_s: float

    @property
    def findings(self) -> Notices:
        found = {}
        if self.frames_without_command or self.rows_without_frame:
            counts = f"{self.frames_without_command} frames, {self.rows_without_frame} rows"
            found["frames with no command, or commands with no frame, were left out"] = counts
        if self.longest_command_gap_s:
            longest = f"up to {self.longest_command_gap_s:.2f} s"
            found["gaps between commands, over which the last one is held"] = longest
        return found


@dataclass(frozen=True)
class Steps:
    """For each 20 Hz step, a frame and a row of its episode."""

    times_s: Times  # on the frames' clock: when the row applied
    frames: NDArray[np.intp]
    rows: NDArray[np.intp]
    correspondence: Correspondence

    def sample(self, channel: Channel) -> NDArray[np.float64]:
        """The latest reading at each step, or NaN before the first."""
        if channel.times_s is None:
            return np.asarray(channel.values[self.rows], np.float64)
        padded = np.concatenate([np.full((1, channel.values.shape[1]), np.nan), channel.values])
        return np.asarray(padded[np.searchsorted(channel.times_s, self.times_s + ROUNDING_S)])


def split_of(name: str) -> SplitName:
    """The split that a source means by its own name for one."""
    if re.search("test|eval|held", name.casefold()):
        return "test"
    return "validation" if re.search("val|dev", name.casefold()) else "train"


def usual_interval_s(times_s: Times) -> float:
    return float(np.median(np.diff(times_s))) if len(times_s) > 1 else 1 / RATE_HZ


def gaps_s(times_s: Times) -> Times:
    intervals = np.diff(times_s)
    return intervals[intervals > GAP_FACTOR * usual_interval_s(times_s)]


def rate_hz(times_s: Times) -> float:
    """The mean rate between gaps. The median of times rounded to 1 ms would make 30 Hz into 30.3."""
    gaps = gaps_s(times_s)
    intervals = len(times_s) - 1 - len(gaps)
    return round(float(intervals / (times_s[-1] - times_s[0] - gaps.sum())), 3) if intervals else RATE_HZ


def nearest(times_s: Times, wanted_s: Times) -> NDArray[np.intp]:
    """The position of the nearest time; of the earlier one in a tie, however the times were rounded."""
    return np.searchsorted((times_s[:-1] + times_s[1:]) / 2, wanted_s - 1e-5)


def resample(episode: RawEpisode) -> Steps:
    """Each step takes the nearest frame, and that frame's row or else the command in force."""
    frame_times = episode.frame_times_s
    row_times = frame_times if episode.command_times_s is None else episode.command_times_s
    is_paired = episode.command_times_s is None
    _check_times(episode.name, frame_times)
    start = max(frame_times[0], row_times[0])
    end = min(frame_times[-1], row_times[-1] + usual_interval_s(row_times) - 2 * ROUNDING_S)
    if end < start - ROUNDING_S:
        raise Unalignable(
            f"the frames and the commands of {episode.name} do not overlap in time. "
            "Check their clocks, or give --offset."
        )
    grid = start + np.arange(int((end - start) * RATE_HZ + 0.499) + 1) / RATE_HZ
    frames = nearest(frame_times, grid)
    in_force = np.searchsorted(row_times, grid + ROUNDING_S) - 1
    margin = max(usual_interval_s(frame_times), 1 / RATE_HZ)
    correspondence = Correspondence(
        frames=len(frame_times),
        rows=len(row_times),
        frames_without_command=int(((frame_times < start - margin) | (frame_times > end + margin)).sum()),
        rows_without_frame=int(((row_times < start - margin) | (row_times > end + margin)).sum()),
        longest_command_gap_s=0.0 if is_paired else float(gaps_s(row_times).max(initial=0)),
    )
    if is_paired:
        return Steps(frame_times[frames], frames, frames, correspondence)
    return Steps(grid, frames, in_force, correspondence)


def _check_times(name: str, times_s: Times) -> None:
    intervals = np.diff(times_s)
    if not np.isfinite(times_s).all() or (intervals < 0).any() or usual_interval_s(times_s) <= 0:
        raise Unalignable(
            f"the times of {name} do not rise from frame to frame. Correct them, or leave it out."
        )
    longest_s, length_s = intervals.max(initial=0), times_s[-1] - times_s[0]
    if longest_s > MAX_FRAME_GAP_S:
        raise Unalignable(
            f"{name} has no frame for {longest_s:.1f} s after frame {intervals.argmax() + 1}; the limit is "
            f"{MAX_FRAME_GAP_S:.0f} s. Correct its times, or cut it into two episodes there."
        )
    if length_s >= MAX_EPISODE_S:
        raise Unalignable(
            f"{name} lasts {length_s:.0f} s; an episode may last {MAX_EPISODE_S} s. Cut it into parts."
        )
