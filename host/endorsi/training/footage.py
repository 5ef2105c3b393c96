"""Frames that do not answer to a policy, with whatever else a graph may read at each of them."""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from endorsi.data.media import Video
from endorsi.errors import Refusal
from endorsi.evidence.episodes import HINT, SENSOR_PREFIX, Episode
from endorsi.evidence.recordings import Recording, open_recording
from endorsi.evidence.selection import select_trial
from endorsi.evidence.tables import Rows
from endorsi.evidence.video import RATE_HZ, Image, fit_frame
from endorsi.evidence.workspace import Workspace
from endorsi.robot.robot import Robot
from endorsi.runtime.controls import NO_HINT
from endorsi.runtime.frames import Frame, history_of
from endorsi.runtime.interfaces import Chunk, Observation
from endorsi.runtime.planner import Planner
from endorsi_core import SECOND_NS, TICK_NS

Columns = NDArray[np.floating]  # a row for each frame


@dataclass(frozen=True)
class Footage:
    frames: Callable[[], Iterator[Image]]
    times_s: NDArray[np.float64]
    # A plain video has none of these.
    robot: Robot | None = None
    positions: Columns | None = None
    hints: Columns | None = None
    sensors: Mapping[str, Columns] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.times_s)

    def cropped(self, crop: tuple[int, int, int, int] | None) -> "Footage":
        """As a rig with this `crop` would frame it."""
        return replace(self, frames=lambda: (fit_frame(pixels, crop) for pixels in self.frames()))

    def chunks(
        self,
        planner: Planner,
        numbers: Collection[int],
        robot: Robot | None,
        seed: int,
        forgetting: bool = False,
    ) -> Iterator[tuple[Observation, Chunk]]:
        """The graph's plan at each of these frames.

        One with a memory is shown all before them too, unless it is `forgetting`: each is then its first.
        """
        wanted = set(numbers)
        planner.reset(seed)
        shown = (
            range(max(wanted) + 1) if "state" in planner.ports.inputs and not forgetting else sorted(wanted)
        )
        for number, seen in zip(shown, self.observations(shown, robot), strict=False):
            if forgetting:
                planner.reset(seed + number)
            chunk = planner.plan(seen)
            if number in wanted:
                yield seen, chunk

    def observations(self, numbers: Collection[int], robot: Robot | None = None) -> Iterator[Observation]:
        """These frames as a cart would present them. Positions follow the axes of `robot`, if it is given."""
        recent: deque[Frame] = deque()
        wanted = set(numbers)
        positions = self.positions
        if robot and self.robot and positions is not None:
            positions = robot.by_axis(self.robot.by_role(positions))
        for number, pixels in zip(range(max(wanted, default=-1) + 1), self.frames(), strict=False):
            frame = Frame(pixels, round(self.times_s[number] * SECOND_NS))
            if number in wanted:
                yield Observation(
                    frame,
                    history_of(frame, recent),
                    frame.captured_ns // TICK_NS,
                    NO_HINT if self.hints is None else self.hints[number].astype(float),
                    None if positions is None else positions[number].astype(float),
                    {name: readings[number].astype(float) for name, readings in self.sensors.items()},
                )
            recent.append(frame)
            while len(recent) > 2 and frame.captured_ns - recent[1].captured_ns >= 2 * TICK_NS:
                recent.popleft()


def of_episode(episode: Episode) -> Footage:
    robot = episode.robot
    return Footage(
        episode.frames,
        np.arange(episode.entry.frames) / RATE_HZ,
        robot,
        episode.positions(),
        np.nan_to_num(episode.column(HINT, 2)),
        {s.name: np.nan_to_num(episode.column(SENSOR_PREFIX + s.name, s.size)) for s in robot.sensors},
    )


def of_trial(recording: Recording) -> Footage:
    times_s, robot = recording.frame_times_s, recording.robot

    def latest(rows: Rows, name: str) -> Columns:
        """Each frame's newest row. Before the first row, that one."""
        values = rows[name].reshape(len(rows), -1) if len(rows) else np.zeros((1, *rows.dtype[name].shape))
        return np.asarray(values[np.maximum(rows["time_s"].searchsorted(times_s, "right") - 1, 0)])

    return Footage(
        recording.frames,
        times_s,
        robot,
        latest(recording.ticks, "position"),
        latest(recording.ticks, "hint"),
        {sensor.name: latest(recording.readings(sensor.name), "value") for sensor in robot.sensors},
    )


def find_footage(workspace: Workspace, source: Path) -> Footage:
    """A video file at its own size, until it is `cropped`; or a trial, by its id or its folder."""
    if source.is_file():
        video = Video(source)
        return Footage(lambda: video.pictures(range(len(video.times_s))), video.times_s)
    if source.suffix:
        raise Refusal(f"there is no video {source}. Name a file, or a trial of `endorsi trials list`.")
    trial = select_trial(workspace, source.name)
    if not (trial.seal and trial.seal.frames):
        raise Refusal(f"trial {trial.id} has no frames, or has not ended. Name another.")
    recording = open_recording(workspace, trial.id)
    recording.check()
    return of_trial(recording)
