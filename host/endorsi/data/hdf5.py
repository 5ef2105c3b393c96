"""HDF5 files of episodes: one in a file, or one in each of its groups with names like `demo_0`."""

import re
import string
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from endorsi.data.media import check_file, decode_image
from endorsi.data.notices import some
from endorsi.data.outcomes import marked_outcome, only_value, text_of
from endorsi.data.pairing import Footage, pair
from endorsi.data.raw_episodes import Picture, RawEpisode, split_of
from endorsi.data.reading import Reading
from endorsi.data.series import Channels
from endorsi.data.tables import MAX_WIDTH, ArrayTable, Table, choose_camera
from endorsi.errors import Refusal
from endorsi.evidence.display import check_sides
from endorsi.evidence.episodes import SplitName
from endorsi.robot.robot import Robot

MAX_FILE_BYTES = 500 * 10**9
MAX_ROWS = 10**7
MIN_SIDE = 16
# Room for the chunks of several frames, which would otherwise be unpacked again for each of them.
CHUNK_CACHE = {"rdcc_nbytes": 1 << 26, "rdcc_nslots": 10007, "rdcc_w0": 1.0}
EPISODE_GROUP = re.compile(
    r"(?:.*/)?(?:demo|episode|ep|traj|trajectory|trial|run|)[_-]?[0-9]+", re.IGNORECASE
)
IMAGE_STARTS = (b"\xff\xd8\xff", b"\x89PNG")
RATE_KEYS = ("fps", "frame_rate", "framerate", "rate_hz")
NAME_KEYS = ("names", "columns", "column_names", "labels")


def read_hdf5(path: Path, reading: Reading, robot: Robot) -> tuple[list[RawEpisode], list[str]]:
    """The episodes, and a notice of any groups that are named like them and hold none."""
    with _open(path) as file:
        names: list[str] = []
        file.visit(names.append)
        numbered = [name for name in names if EPISODE_GROUP.fullmatch(name)]
        groups = sorted(
            (name for name in numbered if isinstance(file[name], h5py.Group)), key=_stem_and_number
        )
        # Numbered cameras have no columns of their own, and numbered channels no pictures.
        whole = [name for name in groups if _is_episode(file[name])]
        episodes = [_episode(path, file[name], reading, robot) for name in whole or ["/"]]
    stems = {_stem_and_number(name)[0] for name in whole}
    broken = [name for name in groups if name not in whole and _stem_and_number(name)[0] in stems]
    notice = f"these groups of {path.name} lack pictures or commands, and were left out: {some(broken)}"
    return episodes, [notice] if broken else []


def _stem_and_number(name: str) -> tuple[str, int]:
    stem = name.rstrip(string.digits)
    return stem, int(name.removeprefix(stem))


def read_tables(path: Path) -> list[Table]:
    with _open(path) as file:
        return list(_tables(path, file).values())


@contextmanager
def _open(path: Path) -> Iterator[h5py.File]:
    check_file(path, MAX_FILE_BYTES)
    try:
        with h5py.File(path, "r", locking="best-effort", **CHUNK_CACHE) as file:
            yield file
    except (OSError, KeyError, RuntimeError) as error:
        raise Refusal(
            f"cannot read the HDF5 file {path} ({error}). Copy it again, or leave it out."
        ) from error


def _arrays(group: h5py.Group) -> dict[str, h5py.Dataset]:
    found: dict[str, h5py.Dataset] = {}
    group.visititems(lambda name, item: found.update({name: item}) if getattr(item, "shape", ()) else None)
    return {name: array for name, array in found.items() if 0 < len(array) <= MAX_ROWS}


def _is_episode(group: h5py.Group) -> bool:
    kinds = [_holds_pictures(array) for array in _arrays(group).values()]
    return any(kinds) and not all(kinds)


def _holds_pictures(array: h5py.Dataset) -> bool:
    if array.ndim in (3, 4):
        return bool(array.dtype.kind in "uif" and sorted(array.shape[1:])[-2] >= MIN_SIDE)
    is_bytes = array.dtype.kind in "OSV" if array.ndim == 1 else array.ndim == 2 and array.dtype == np.uint8
    return is_bytes and _content(array[0]).startswith(IMAGE_STARTS)


def _content(cell: Any) -> bytes:
    return bytes(cell) if isinstance(cell, bytes) else np.asarray(cell).tobytes()


def _tables(path: Path, group: h5py.Group) -> dict[int, Table]:
    """A table for each length, of the arrays that have it."""

    def read(name: str, part: Any) -> NDArray[np.generic]:
        with _open(path) as file:
            return np.asarray(file[name][part])

    columns: dict[int, dict[str, Callable[[], NDArray[np.generic]]]] = defaultdict(dict)
    for name, array in _arrays(group).items():
        if name.endswith("episode_ends") and len(array) > 1:
            raise Refusal(f"{path} holds several episodes end to end, by {name}. Save each one apart.")
        for suffix, part in _parts(array).items():
            columns[len(array)][name + suffix] = partial(read, array.name, part)
    return {length: ArrayTable(str(path), own) for length, own in columns.items()}


def _parts(array: h5py.Dataset) -> dict[str, Any]:
    """For each column of an array, the end of its name and how to index it."""
    if array.dtype.names and array.ndim == 1:
        return {f"/{name}": name for name in array.dtype.names if array.dtype[name].kind in "uifb"}
    if array.dtype.kind not in "uifb" or array.ndim > 2 or array.size > len(array) * MAX_WIDTH:
        return {}
    if array.ndim == 1 or array.shape[1] == 1:
        return {"": np.s_[:] if array.ndim == 1 else np.s_[:, 0]}
    stated: Any = next((array.attrs[key] for key in NAME_KEYS if key in array.attrs), [])
    names = [name.strip() for cell in np.ravel(stated) for name in text_of(cell).split(",")]
    if len(set(names)) != array.shape[1] or len(names) != array.shape[1]:
        names = [str(index) for index in range(array.shape[1])]
    return {f"/{name}": np.s_[:, index] for index, name in enumerate(names)}


def _episode(path: Path, group: h5py.Group, reading: Reading, robot: Robot) -> RawEpisode:
    inside = group.name.rstrip("/")
    origin, tables = f"{path}{inside}", _tables(path, group)
    cameras = [name for name, array in _arrays(group).items() if _holds_pictures(array)]
    camera = group[choose_camera(origin, cameras, reading.camera, list(tables.values()))]
    key, count = camera.name, len(camera)
    if camera.ndim > 2:
        check_sides(f"{key} in {path}", *sorted(camera.shape[1:])[-2:])

    def pictures(numbers: Sequence[int]) -> Generator[Picture, None, None]:
        with _open(path) as file:
            array = file[key]
            for number in numbers:
                yield _picture(array[number], f"{number + 1} of {key} in {path}")

    stated = {
        name.casefold(): only_value(value)
        for part in (group.file, group, camera)
        for name, value in part.attrs.items()
    }
    rates_hz = [float(rate) for rate in map(stated.get, RATE_KEYS) if isinstance(rate, np.number)]
    times_s = np.arange(count) / rates_hz[0] if rates_hz and rates_hz[0] > 0 else None
    footage = Footage(origin, count, pictures, times_s, tables.get(count))
    channels = Channels(origin, list(tables.values()), reading, robot)
    episode = pair(path.name + inside, footage, channels, reading)
    return replace(episode, outcome=marked_outcome(stated), split=_marked_split(group))


def _marked_split(group: h5py.Group) -> SplitName:
    """The episode's split, which robomimic lists under `mask`."""
    masks = group.file.get("mask")
    if not isinstance(masks, h5py.Group):
        return "train"
    for name, listed in _arrays(masks).items():
        if split_of(name) != "train" and group.name.rpartition("/")[2] in map(text_of, listed):
            return split_of(name)
    return "train"


def _picture(frame: Any, name: str) -> Picture:
    if np.ndim(frame) < 2:
        return decode_image(_content(frame), name)
    picture = frame[..., None] if frame.ndim == 2 else frame
    if picture.shape[0] <= 4:
        picture = picture.transpose(1, 2, 0)
    if picture.shape[2] not in (1, 3, 4):
        raise Refusal(f"the picture {name} has {picture.shape[2]} channels. Choose another with --camera.")
    return np.asarray(picture[..., :3] if picture.shape[2] > 1 else picture.repeat(3, axis=2))
