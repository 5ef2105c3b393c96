"""Finds a path's episodes: videos or folders of images beside logs, ROS bags, or HDF5 files."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from endorsi.data.image_folders import images_in, in_order, read_images
from endorsi.data.lerobot_format import INFO
from endorsi.data.logs import JSON_LINES_SUFFIXES, JSON_SUFFIXES, SHEET_SUFFIXES, read_log
from endorsi.data.media import VIDEO_SUFFIXES, Video
from endorsi.data.notices import some
from endorsi.data.outcomes import name_key
from endorsi.data.pairing import Footage, pair
from endorsi.data.raw_episodes import RawEpisode
from endorsi.data.reading import Reading
from endorsi.data.series import Channels
from endorsi.data.tables import Table, split_factor
from endorsi.errors import Refusal
from endorsi.robot.robot import Robot

BAG_SUFFIXES = (".bag", ".db3", ".mcap", ".active")
HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")
BAG_INDEX = "metadata.yaml"


def read_folder(
    path: Path, reading: Reading, robot: Robot, ignored: Collection[Path] = ()
) -> tuple[list[RawEpisode], list[str]]:
    """The episodes, and notices about what was passed over. `ignored` holds resolved paths."""
    if _is_bag(path) or _is_hdf5(path):
        return _read_container(path, reading, robot)
    if path.is_file():
        raise Refusal(f"{path} is neither a ROS bag nor HDF5. For a video and its log, give their folder.")
    entries = [entry for entry in in_order(path) if entry.resolve() not in ignored]
    containers = [entry for entry in entries if _is_bag(entry) or _is_hdf5(entry)]
    footage = [entry for entry in entries if entry not in containers and _is_footage(entry)]
    below = [
        entry.name for entry in entries if entry not in containers + footage and _holds_recordings(entry)
    ]
    episodes: list[RawEpisode] = []
    notices: list[str] = []
    if footage:
        pairs = _pairs(path, entries, footage)
        episodes = [_read_pair(frames, log, reading, robot) for frames, log in pairs]
        logs = {log for _, log in pairs}
        below += [entry.name for entry in containers if entry not in logs]
    elif containers:
        for container in containers:
            inside, passed_over = _read_container(container, reading, robot)
            episodes += inside
            notices += passed_over
    else:
        deeper = f" Folders inside it are not searched, and these hold recordings: {some(below)}."
        raise Refusal(
            f"{path} holds no episode. Give a LeRobot dataset, ROS bags, HDF5 files, or a folder with x.mp4 "
            "(or a folder x of images) beside x.csv for each episode."
            + (deeper if below else "")
            + _unknown_kinds(entries, entries)
        )
    if below:
        notices.append(f"these hold other recordings, which were not read: {some(below)}")
    return episodes, notices


def _key(path: Path) -> str:
    return name_key(path.name if path.is_dir() else path.stem)


def _is_bag(path: Path) -> bool:
    if path.is_dir():
        return (path / BAG_INDEX).is_file() and any(
            _is_bag(file) or file.suffix == ".zstd" for file in path.iterdir()
        )
    return path.suffix.lower() in BAG_SUFFIXES


def _is_hdf5(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in HDF5_SUFFIXES


def _is_footage(path: Path) -> bool:
    return bool(images_in(path)) if path.is_dir() else path.suffix.lower() in VIDEO_SUFFIXES


def _holds_recordings(path: Path) -> bool:
    suffixes = {file.suffix.lower() for file in path.glob("*")}
    known = VIDEO_SUFFIXES + SHEET_SUFFIXES + BAG_SUFFIXES + HDF5_SUFFIXES
    return (path / INFO).is_file() or not suffixes.isdisjoint(known)


def _unknown_kinds(entries: Sequence[Path], lonely: Sequence[Path]) -> str:
    """Names the files that may be the missing partners of `lonely`."""
    known = VIDEO_SUFFIXES + SHEET_SUFFIXES + JSON_SUFFIXES
    keys = {_key(path) for path in lonely if path.is_dir() or path.suffix.lower() in known}
    names = [e.name for e in entries if e.is_file() and e.suffix.lower() not in known and _key(e) in keys]
    return f" These are of a kind that is not supported, so convert them: {some(names)}." if names else ""


def _pairs(folder: Path, entries: Sequence[Path], footage: Sequence[Path]) -> list[tuple[Path, Path]]:
    frames: dict[str, list[Path]] = defaultdict(list)
    sheets: dict[str, list[Path]] = defaultdict(list)
    others: dict[str, list[Path]] = defaultdict(list)
    for path in footage:
        frames[_key(path)].append(path)
    for path in entries:
        if path.suffix.lower() in SHEET_SUFFIXES:
            sheets[_key(path)].append(path)
        elif path.suffix.lower() in (*JSON_SUFFIXES, ".txt") or _is_hdf5(path) or _is_bag(path):
            others[_key(path)].append(path)
    pairs = []
    for key in dict.fromkeys([*frames, *sheets]):
        # Beside a spreadsheet or JSON Lines, the other kinds are more likely settings or notes.
        lines = [path for path in others[key] if path.suffix.lower() in JSON_LINES_SUFFIXES]
        logs = sheets[key] or lines or others[key]
        found = ", ".join(path.name for path in frames[key] + logs)
        if not (frames[key] and logs):
            missing = "log (CSV, TSV, xlsx or JSON)" if frames[key] else "video or folder of images"
            raise Refusal(
                f"{folder} has {found}, but no {missing} of that name. Add one, or move it away."
                + _unknown_kinds(entries, frames[key] + logs)
            )
        if len(frames[key] + logs) > 2:
            raise Refusal(f"{folder} has {found} for one episode. Keep one recording and one log.")
        pairs.append((frames[key][0], logs[0]))
    return pairs


def _read_pair(frames: Path, log: Path, reading: Reading, robot: Robot) -> RawEpisode:
    if frames.is_dir():
        tables = _read_tables(log, reading, robot)
        footage = read_images(frames, tables, reading.camera)
    elif reading.camera:
        raise Refusal(f"{frames} has one camera, so leave out --camera. --crop takes a part of its picture.")
    else:
        tables = _read_tables(log, reading, robot)
        video = Video(frames)
        footage = Footage(str(frames), len(video.times_s), video.pictures, video.times_s)
        if video.streams > 1:
            footage.notices["only the first of a file's video streams was read"] = ""
    return pair(frames.name, footage, Channels(str(log), tables, reading, robot), reading)


# The readers of bags and HDF5 are imported where they are used, so that a cart does without their libraries.
def _read_tables(log: Path, reading: Reading, robot: Robot) -> Sequence[Table]:
    if _is_bag(log):
        from endorsi.data.bags import Bag

        return Bag(log).topics()
    if _is_hdf5(log):
        from endorsi.data.hdf5 import read_tables

        return read_tables(log)
    return [read_log(log, [split_factor(name)[1] for name in reading.actions] or robot.names)]


def _read_container(path: Path, reading: Reading, robot: Robot) -> tuple[list[RawEpisode], list[str]]:
    if _is_bag(path):
        from endorsi.data.bags import read_bag

        return [read_bag(path, reading, robot)], []
    from endorsi.data.hdf5 import read_hdf5

    return read_hdf5(path, reading, robot)
