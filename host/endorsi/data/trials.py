"""Recorded trials as raw episodes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from endorsi.data.media import Video
from endorsi.data.raw_episodes import Channel, RawEpisode, Unalignable
from endorsi.errors import Refusal
from endorsi.evidence.episodes import HINT, INTERVENTION, POSITION, SENSOR_PREFIX
from endorsi.evidence.recordings import open_recording
from endorsi.evidence.selection import select_trial, select_trials, withheld_notes
from endorsi.evidence.trials import TELEOP, TrialEntry
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rigs import Platform
from endorsi.robot.robot import Robot

# A calibration moves a rate by less than this factor; another robot's units do not stay so near.
RATE_TOLERANCE = 1.5
SETTLING_S = 1.0  # a demonstration keeps so much after the stop, in which the scope comes to rest


@dataclass(frozen=True)
class Selection:
    ids: Sequence[str] = ()  # else every successful trial that a person drove
    scene: str | None = None
    platform: Platform | None = None  # that they must have run on


def demonstrations(workspace: Workspace, selection: Selection) -> tuple[list[TrialEntry], list[str]]:
    """The trials, and notes of any that were withheld."""
    ids, scene = selection.ids, selection.scene
    if ids:
        return [select_trial(workspace, trial_id) for trial_id in dict.fromkeys(ids)], []
    driven = select_trials(workspace, candidate=TELEOP, scene=scene, sealed=True)
    notes = withheld_notes(workspace)
    chosen = [entry for entry in driven if entry.result == "S"]
    if not chosen:
        where = f" in scene {scene}" if scene else ""
        raise Refusal(
            f"none of the {len(driven)} teleoperation trials{where} is a success. "
            + " ".join([*notes, "Record some with `endorsi teleop`, or name trials with --trial."])
        )
    return chosen, [note.removesuffix(".") for note in notes]


def trials_named(workspace: Workspace, name: str) -> list[TrialEntry]:
    """The trial with this id, or those of the candidate with this name or digest."""
    if workspace.ledger.latest("arming", name):
        return [select_trial(workspace, name)]
    chosen = select_trials(workspace, candidate=name, setup_checks=True)
    if not chosen:
        raise Refusal(" ".join([f"there is no trial of {name} to export.", *withheld_notes(workspace)]))
    return chosen


def have_same_units(one: Robot, other: Robot) -> bool:
    if set(one.roles) != set(other.roles):
        return False
    ratios = one.rates / one.by_axis(other.by_role(other.rates))
    return bool(np.abs(np.log(ratios)).max() <= np.log(RATE_TOLERANCE))


def common_robot(workspace: Workspace, entries: Sequence[TrialEntry]) -> tuple[Platform, Robot]:
    """The newest trial's robot, with the sensors of all."""
    recordings = [open_recording(workspace, entry.id) for entry in entries]
    newest = recordings[-1]
    sensors = {sensor.name: sensor for recording in recordings for sensor in recording.robot.sensors}
    for recording in recordings:
        rigs = [recording.header.rig, newest.header.rig]
        if (
            rigs[0].platform != rigs[1].platform
            or recording.robot.roles != newest.robot.roles
            or (rigs[0].name != rigs[1].name and not have_same_units(recording.robot, newest.robot))
            or any(sensors[sensor.name] != sensor for sensor in recording.robot.sensors)
        ):
            names = " and ".join(f"{rig.name} ({rig.platform})" for rig in rigs)
            raise Refusal(
                f"the trials ran on {names}, whose axes, sensors or units differ. "
                "Choose some with `endorsi data import --trial`."
            )
    robot = Robot(axes=newest.robot.axes, sensors=tuple(sensor for _, sensor in sorted(sensors.items())))
    return newest.header.rig.platform, robot


def demonstration_episode(workspace: Workspace, entry: TrialEntry) -> RawEpisode:
    """A trial without the wait for its label, from which a policy would learn to stand still."""
    episode = trial_episode(workspace, entry)
    assert episode.command_times_s is not None
    end_s = open_recording(workspace, entry.id).motion_s + SETTLING_S
    frames = max(np.count_nonzero(episode.frame_times_s <= end_s), 1)
    rows = np.count_nonzero(episode.command_times_s <= end_s)
    return replace(
        episode,
        frame_times_s=episode.frame_times_s[:frames],
        commands=episode.commands[:rows],
        command_times_s=episode.command_times_s[:rows],
    )


def trial_episode(workspace: Workspace, entry: TrialEntry) -> RawEpisode:
    """A whole trial. Its action is the limited command, which is the one that was sent to the motors."""
    if entry.seal is None:
        raise Refusal(f"trial {entry.id} is running. Try again when it has ended.")
    if not (entry.seal.frames and entry.seal.ticks):
        raise Unalignable(f"trial {entry.id} recorded no frame or no command. Leave it out.")
    recording = open_recording(workspace, entry.id)
    recording.check()
    ticks = recording.ticks
    extras = {
        name: Channel(ticks[name].reshape(len(ticks), -1))
        for name in ("proposed", "reported", POSITION, INTERVENTION, HINT)
    }
    for sensor in recording.robot.sensors:
        readings = np.sort(recording.readings(sensor.name), order="time_s", kind="stable")
        extras[SENSOR_PREFIX + sensor.name] = Channel(readings["value"], readings["time_s"])
    details = {"candidate": entry.arming.candidate, "kind": entry.arming.kind, "stop": entry.stop}
    return RawEpisode(
        entry.id,
        recording.frame_times_s,
        Video(recording.video).pictures,
        ticks["limited"],
        ticks["time_s"],
        extras,
        outcome=entry.outcome,
        details=details | {"cause": entry.cause, "assisted": entry.assisted},
    )
