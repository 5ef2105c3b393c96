"""The lab's own recordings, as a policy would have met them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import islice, zip_longest

import numpy as np

from endorsi.evidence.datasets import dataset_names, load_dataset
from endorsi.evidence.episodes import HINT, SENSOR_PREFIX, Episode
from endorsi.evidence.recordings import Recording, open_recording
from endorsi.evidence.selection import select_trials
from endorsi.evidence.tables import Rows
from endorsi.evidence.video import RATE_HZ, Image
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rigs import Rig
from endorsi.robot.robot import Robot
from endorsi.runtime.controls import NO_HINT, Hint
from endorsi.runtime.sensors import Values

MAX_FRAMES = 60 * RATE_HZ


@dataclass(frozen=True, slots=True)
class Moment:
    """A frame, and what else a policy is told with it."""

    pixels: Image
    hint: Hint | Values = NO_HINT
    sensors: Mapping[str, Values] = field(default_factory=dict)
    position: Values | None = None  # without one, the position and the clock run on by themselves
    elapsed_ticks: int = 0


@dataclass(frozen=True)
class Clip:
    """Up to the first minute of a trial or a demonstration."""

    name: str
    frames: int
    moments: Callable[[], Iterator[Moment]]


def trial_clips(workspace: Workspace, rig: Rig, count: int) -> list[Clip]:
    """Trials of robots with the rig's axes. Physical ones come first, then the rig's own, then the newest."""
    trials = [
        trial
        for trial in reversed(select_trials(workspace, sealed=True))
        # A trial that came in a bundle's ledger may be kept on another machine.
        if trial.seal and trial.seal.frames and (workspace.trials / trial.id).is_dir()
    ]
    trials.sort(key=lambda trial: (trial.arming.kind != "physical", trial.arming.rig != rig.name))
    recordings = (open_recording(workspace, trial.id) for trial in trials)
    fitting = (each for each in recordings if set(each.robot.roles) == set(rig.robot.roles))
    return [
        Clip(
            f"trial {each.header.id}",
            min(len(each.frame_times_s), MAX_FRAMES),
            partial(_of_trial, each, rig.robot),
        )
        for each in islice(fitting, count)
    ]


def demonstration_clips(workspace: Workspace, robot: Robot, count: int) -> list[Clip]:
    """Training episodes, from each dataset in turn."""

    def clips_of(dataset: str) -> Iterator[Clip]:
        for episode in load_dataset(workspace, dataset).split("train").episodes[:count]:
            name = f"{dataset}'s episode {episode.folder.name}"
            yield Clip(name, min(episode.entry.frames, MAX_FRAMES), partial(_of_episode, episode, robot))

    turns = zip_longest(*map(clips_of, dataset_names(workspace)))
    return [clip for turn in turns for clip in turn if clip][:count]


def _of_trial(recording: Recording, robot: Robot) -> Iterator[Moment]:
    times_s = recording.frame_times_s[:MAX_FRAMES]

    def at_frames(rows: Rows, column: str) -> Values:
        """The newest row at each frame's capture; zeros before the first."""
        values = np.concatenate([np.zeros((1, *rows[column].shape[1:])), rows[column]])
        return np.asarray(values[np.searchsorted(rows["time_s"], times_s, side="right")])

    shared = [sensor.name for sensor in recording.robot.sensors if sensor in robot.sensors]
    return _moments(
        recording.frames(),
        robot.by_axis(recording.robot.by_role(at_frames(recording.ticks, "position"))),
        at_frames(recording.ticks, "hint"),
        {name: at_frames(recording.readings(name), "value") for name in shared},
    )


def _of_episode(episode: Episode, robot: Robot) -> Iterator[Moment]:
    shared = [sensor for sensor in episode.robot.sensors if sensor in robot.sensors]
    return _moments(
        episode.frames(),
        robot.by_axis(episode.robot.by_role(episode.positions()[:MAX_FRAMES])),
        np.nan_to_num(episode.column(HINT, 2)),
        {each.name: np.nan_to_num(episode.column(SENSOR_PREFIX + each.name, each.size)) for each in shared},
    )


def _moments(
    frames: Iterator[Image], positions: Values, hints: Values, sensors: Mapping[str, Values]
) -> Iterator[Moment]:
    for number, (position, pixels) in enumerate(zip(positions, frames, strict=False)):
        readings = {name: values[number] for name, values in sensors.items()}
        yield Moment(pixels, hints[number], readings, position, number)
