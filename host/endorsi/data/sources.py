"""A lab's recordings in any format, read and framed, before they become a dataset or trials."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
import numpy as np

from endorsi.data.folders import read_folder
from endorsi.data.framing import Framing
from endorsi.data.lerobot_format import INFO
from endorsi.data.notices import gather
from endorsi.data.raw_episodes import RawEpisode, resample
from endorsi.data.reading import Reading
from endorsi.data.survey import survey
from endorsi.data.trials import have_same_units
from endorsi.errors import Refusal
from endorsi.evidence.episodes import HINT, POSITION, SENSOR_PREFIX
from endorsi.evidence.tables import STAGES
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rig_tables import SensorChannel
from endorsi.robot.rigs import PRESETS, Platform, Rig, load_rig, rig_names, twin_rig
from endorsi.robot.robot import ROLES, Robot, Role, Sensor

ASSUMED: Platform = "er2"


@dataclass(frozen=True)
class Source:
    """Where recordings are, and what the lab says of them."""

    path: Path
    reading: Reading = field(default_factory=Reading)
    framing: Framing = field(default_factory=Framing)
    rig: Rig | None = None  # whose robot made them, and whose framing they get
    platform: Platform | None = None  # without a rig: else what the files say
    axes: tuple[Role, ...] | None = None  # without a rig: else the paper's
    # Whether the commands turn with a turned picture. None: they do not, if the pictures bear that out.
    turn_actions: bool | None = None


@dataclass(frozen=True)
class Recordings:
    episodes: list[RawEpisode]
    kind: str  # of the files
    platform: Platform
    robot: Robot  # with the sensors that were read
    framing: Framing
    notices: list[str]


def read_source(workspace: Workspace, source: Source, ignored: Collection[Path] = ()) -> Recordings:
    path, reading = source.path, source.reading
    if (path / INFO).is_file():
        # Here, so that a cart imports its own recordings without pyarrow.
        from endorsi.data.lerobot_import import LeRobotSource, read_info

        info, ours = read_info(path)
        stated = (ours.platform, ours.robot) if ours else _preset(info.robot_type)
        platform, robot, notices = _robot(workspace, source, stated)
        dataset = LeRobotSource(path, info, ours, reading, robot)
        episodes, kind = dataset.episodes(), f"lerobot {info.codebase_version}"
        notices += dataset.notices
    else:
        platform, robot, notices = _robot(workspace, source, None)
        episodes, passed_over = read_folder(path, reading, robot, ignored)
        kind = "folder"
        notices += passed_over
    for episode in episodes:
        resample(episode)  # Bad times are refused before anything is decoded.
    framing = source.framing
    if rig := source.rig:
        framing = replace(framing, crop=rig.crop, rotation=rig.rotation, mirror=rig.mirror)
    if source.turn_actions is None and source.framing.is_turned:
        notices.append("the pictures were turned or mirrored, and the actions were not (see --turn-actions)")
    framing, seen = survey(episodes, framing, may_crop=rig is None)
    notices += gather([(episode.name, episode.notices) for episode in episodes]) + seen
    episodes = [replace(episode, name=_storable(episode.name)) for episode in episodes]
    notices = [_storable(notice) for notice in notices]
    recordings = Recordings(episodes, kind, platform, _with_sensors(robot, episodes), framing, notices)
    return turned(recordings) if source.turn_actions else recordings


def _storable(text: str) -> str:
    """The text with an escape for each byte of a file's name that is not UTF-8, which JSON cannot hold."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def turned(recordings: Recordings) -> Recordings:
    """With commands, positions and hints that are turned and mirrored as the pictures are."""
    framing, rates = recordings.framing, recordings.robot.rates
    if not framing.is_turned:
        return recordings
    positions = framing.turn_axes(recordings.robot)
    commands = positions * (rates[:, None] / rates)
    bends = [ROLES.index("bend_up"), ROLES.index("bend_left")]
    turns = {POSITION: positions, HINT: framing.turn()[np.ix_(bends, bends)]}
    turns |= dict.fromkeys(STAGES, commands)

    def turn(episode: RawEpisode) -> RawEpisode:
        extras = {
            name: replace(channel, values=channel.values @ turns[name]) if name in turns else channel
            for name, channel in episode.extras.items()
        }
        return replace(episode, commands=episode.commands @ commands, extras=extras)

    return replace(recordings, episodes=[turn(episode) for episode in recordings.episodes])


def stand_in_rig(source: Source, recordings: Recordings) -> Rig:
    """The rig that made the recordings, or a description of one with the same robot."""
    robot = recordings.robot
    is_paper = robot.names == twin_rig().robot.names
    rig = source.rig or _described(recordings.platform, None if is_paper else robot.roles)
    sensors = {sensor.name: SensorChannel(unit=sensor.unit, size=sensor.size) for sensor in robot.sensors}
    if source.rig is None and rig.robot.axes != robot.axes:
        raise Refusal(
            "these recordings are of a robot with rates or limits of its own. Name its rig with --rig."
        )
    return msgspec.structs.replace(
        rig, sensors={name: rig.sensors.get(name, own) for name, own in sensors.items()}
    )


def _described(platform: Platform, axes: tuple[Role, ...] | None) -> Rig:
    preset = twin_rig(ASSUMED if platform == "custom" else platform)
    return msgspec.structs.replace(preset, name="elsewhere", platform=platform, port="", camera="", axes=axes)


def _preset(name: str | None) -> tuple[Platform, Robot] | None:
    if name not in PRESETS or name == "custom":
        return None
    platform: Platform = msgspec.convert(name, Platform)
    return platform, twin_rig(platform).robot


def _robot(
    workspace: Workspace, source: Source, stated: tuple[Platform, Robot] | None
) -> tuple[Platform, Robot, list[str]]:
    """Whose recordings they are, and a notice if that was assumed. `stated` is what the files say."""
    if source.rig:
        return source.rig.platform, source.rig.robot, []
    if stated and source.platform in (None, stated[0]) and source.axes in (None, stated[1].roles):
        return *stated, []
    platform = source.platform or (stated[0] if stated else None)
    robot = _described(platform or ASSUMED, source.axes).robot
    if platform:
        return platform, robot, []
    if others := [name for name in rig_names(workspace) if _is_other_robot(workspace, name, robot)]:
        raise Refusal(
            f"{source.path} does not say whose motor units its commands are in, and rig {others[0]} is no "
            f"{ASSUMED.upper()}. Give --rig NAME, or --platform."
        )
    notice = (
        f"nothing says whose motor units these are, so {ASSUMED.upper()}'s were assumed (--rig, --platform)"
    )
    return ASSUMED, robot, [notice]


def _is_other_robot(workspace: Workspace, rig_name: str, assumed: Robot) -> bool:
    try:
        rig = load_rig(workspace, rig_name)
    except Refusal:
        return False
    is_preset = rig.platform == ASSUMED and set(rig.robot.roles) == set(assumed.roles)
    return not (rig.is_twin or is_preset or have_same_units(rig.robot, assumed))


def _with_sensors(robot: Robot, episodes: Sequence[RawEpisode]) -> Robot:
    known = {sensor.name: sensor for sensor in robot.sensors}
    sizes: dict[str, int] = {}
    for episode in episodes:
        for column, channel in episode.extras.items():
            name, size = column.removeprefix(SENSOR_PREFIX), channel.values.shape[1]
            if name != column and sizes.setdefault(name, size) != size:
                raise Refusal(
                    f"sensor {name} has {size} columns in {episode.name}, and {sizes[name]} before it."
                )
    sensors = (known.get(name) or Sensor(name=name, size=size) for name, size in sorted(sizes.items()))
    return Robot(axes=robot.axes, sensors=tuple(sensors))
