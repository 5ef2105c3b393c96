"""Reads LeRobot datasets, v2.0 to v3.0, without LeRobot. Rows, listing and videos must agree."""

import re
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from endorsi.data.lerobot_format import (
    INFO,
    MEASURED_TIME,
    OURS,
    STATE,
    V2_EPISODES,
    Info,
    Listing,
    Provenance,
    inside,
)
from endorsi.data.lerobot_videos import Videos
from endorsi.data.media import MAX_IMAGE_BYTES, MAX_VIDEO_BYTES, check_file, decode_image
from endorsi.data.notices import some
from endorsi.data.outcomes import marked_outcome
from endorsi.data.pairing import Footage, pair
from endorsi.data.raw_episodes import Picture, Pictures, RawEpisode, split_of
from endorsi.data.reading import Reading
from endorsi.data.series import Channels
from endorsi.data.tables import MAX_WIDTH, ArrayTable, Table, choose_camera
from endorsi.errors import Refusal
from endorsi.evidence.episodes import POSITION
from endorsi.robot.robot import Robot

VERSIONS = ("v3.0", "v2.1", "v2.0")


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, LookupError, ValueError, TypeError, msgspec.DecodeError) as error:
        raise Refusal(
            f"{path} is incomplete or damaged ({type(error).__name__}: {error}). "
            "Check that its recording was finalised and its copy finished."
        ) from error


def read_info(root: Path) -> tuple[Info, Provenance | None]:
    """The dataset's own description, and ours if EndoRSI exported it."""
    check_file(root / INFO, MAX_IMAGE_BYTES)
    with _refusing_damage(root / INFO):
        info = msgspec.json.decode((root / INFO).read_text("utf-8-sig"), type=Info)
    if info.codebase_version not in VERSIONS:
        raise Refusal(f"{root} is LeRobot {info.codebase_version}. Convert it to v3.0 or v2.1.")
    with _refusing_damage(root / OURS):
        is_ours = (root / OURS).is_file()
        return info, msgspec.json.decode((root / OURS).read_bytes(), type=Provenance) if is_ours else None


class LeRobotSource:
    def __init__(
        self, root: Path, info: Info, ours: Provenance | None, reading: Reading, robot: Robot
    ) -> None:
        self._root, self._info, self._robot = root, info, robot
        has_position = ours and ours.has_position
        columns = {**({POSITION: (STATE,)} if has_position else {}), **reading.columns}
        unit = reading.time_unit or (None if reading.time else "s")
        self._reading = replace(reading, columns=columns, time_unit=unit)
        self._read_file = lru_cache(1)(self._read_numbers)  # neighbouring episodes share a file in v3.0
        self.notices: list[str] = []

    def episodes(self) -> list[RawEpisode]:
        with _refusing_damage(self._root):
            listings = sorted(self._listings(), key=lambda listing: listing["episode_index"])
            files = self._files()
            is_whole = self._check_listed(listings, files)
            cameras = [key for key, own in self._info.features.items() if own.dtype in ("video", "image")]
            first = self._table(self._rows(listings[0], files), "")
            camera = choose_camera(self._root, cameras, self._reading.camera, [first])
            videos = Videos(self._root, self._info, camera)
            episodes = [self._episode(listing, files, camera, videos) for listing in listings]
            videos.check_spare_frames(allow_spare=self._reading.trim or not is_whole)
            return episodes

    def _listings(self) -> list[Listing]:
        if self._info.is_v3:
            listings = []
            for path in sorted(self._root.glob("meta/episodes/*/[!.]*.parquet")):
                with _parquet(path) as file:
                    names = [name for name in file.schema_arrow.names if not name.startswith("stats/")]
                    listings += file.read(names).to_pylist()
        else:
            check_file(self._root / V2_EPISODES, MAX_IMAGE_BYTES)
            text = (self._root / V2_EPISODES).read_text("utf-8-sig")
            listings = msgspec.json.Decoder(Listing).decode_lines(text)
        if not listings:
            raise FileNotFoundError("meta/episodes lists no episode")
        return listings

    def _files(self) -> dict[int, list[Path]]:
        """Where each episode's rows really are. LeRobot too reads every file, whatever the listing says."""
        files: dict[int, list[Path]] = defaultdict(list)
        for path in sorted(self._root.glob(inside(re.sub(r"\{[^}]*\}", "*", self._info.data_path)))):
            if not path.name.startswith("."):
                with _parquet(path) as file:
                    for index in file.read(["episode_index"])[0].to_pylist():
                        own = files[int(np.ravel(index)[0])]
                        if path not in own:
                            own.append(path)
        return dict(files)

    def _check_listed(self, listings: Sequence[Listing], files: dict[int, list[Path]]) -> bool:
        """Whether the listing has every episode."""
        listed = [listing["episode_index"] for listing in listings]
        total = self._info.total_episodes or 0
        if twice := [str(index) for index, after in pairwise(listed) if index == after]:
            raise Refusal(f"{self._root} lists episode {some(twice)} more than once. Mend meta/episodes.")
        if unlisted := [str(index) for index in sorted(files.keys() - set(listed))]:
            self.notices.append(
                f"episodes with rows are missing from the listing, and were left out: {some(unlisted)}"
            )
        elif total > len(listed):
            self.notices.append(
                f"{INFO} counts {total} episodes, and the rest are missing: only {len(listed)} are here"
            )
        return not self.notices

    def _read_numbers(self, path: Path) -> pa.Table:
        with _parquet(path) as file:
            wanted = {*self._info.numeric_features(MAX_WIDTH), "episode_index", "frame_index", "timestamp"}
            table = file.read([name for name in file.schema_arrow.names if name in wanted])
        return table.append_column("row", pa.array(range(len(table)), pa.int64()))

    def _rows(self, listing: Listing, files: dict[int, list[Path]]) -> pa.Table:
        index, paths = listing["episode_index"], files.get(listing["episode_index"], [])
        tables = [
            table.filter(_column(table, "episode_index") == index) for table in map(self._read_file, paths)
        ]
        rows = sum(map(len, tables))
        if len(tables) != 1 or rows != listing["length"]:
            raise Refusal(
                f"{self._root} lists episode {index} with {listing['length']} rows, but it has {rows}, "
                f"in {some([path.name for path in paths]) or 'no file'}. Mend it, or unlist it."
            )
        if "frame_index" not in tables[0].column_names:
            return tables[0]
        numbers = _column(tables[0], "frame_index")
        if len(np.unique(numbers)) < rows:
            raise Refusal(
                f"episode {index} of {self._root} repeats a frame_index, so it may be several episodes."
            )
        return tables[0].take(np.argsort(numbers))

    def _table(self, rows: pa.Table, origin: str) -> Table:
        columns = {}
        for key, parts in self._info.numeric_features(MAX_WIDTH).items():
            if key in rows.column_names and key != MEASURED_TIME:
                for place, part in enumerate(parts):
                    columns[f"{key}/{part}" if part else key] = partial(_column, rows, key, place, len(parts))
        columns.pop("timestamp/timestamp", None)
        columns["timestamp"] = partial(self._timestamps_s, rows)
        return ArrayTable(origin, columns)

    def _timestamps_s(self, rows: pa.Table) -> NDArray[np.float64]:
        # Single precision blurs k / fps, which would decide ties between frames at random.
        times_s = _column(rows, "timestamp")
        regular_s = np.round(times_s * self._info.fps) / self._info.fps
        return np.where(np.abs(times_s - regular_s) < 5e-4, regular_s, times_s)

    def _episode(
        self, listing: Listing, files: dict[int, list[Path]], camera: str, videos: Videos
    ) -> RawEpisode:
        index, rows = listing["episode_index"], self._rows(listing, files)
        name, origin = f"episode {index}", f"episode {index} of {self._root}"
        channels = Channels(origin, [self._table(rows, origin)], self._reading, self._robot)
        if self._info.features[camera].dtype == "video":
            footage = videos.footage(listing, self._timestamps_s(rows))
        else:
            pictures = _stored_pictures(self._root, files[index][0], camera, rows["row"].to_pylist())
            footage = Footage(origin, len(rows), pictures)
        footage = replace(footage, times_s=np.arange(len(rows)) / self._info.fps)
        marks = [*self._info.splits_of(index), str(listing.get("split", ""))]
        has_failed = any("fail" in mark.casefold() for mark in marks)
        held_out = [split for split in map(split_of, marks) if split != "train"]
        details = {
            key: listing[key] for key in ("cause", "candidate", "kind", "setup_check") if listing.get(key)
        }
        details["instruction"] = "; ".join(map(str, np.ravel(listing.get("tasks") or [])))
        return replace(
            pair(name, footage, channels, self._reading),
            captured_s=_column(rows, MEASURED_TIME) if MEASURED_TIME in rows.column_names else None,
            outcome="F" if has_failed else marked_outcome(listing),
            split=held_out[0] if held_out else "train",
            details=details,
        )


@contextmanager
def _parquet(path: Path) -> Iterator[pq.ParquetFile]:
    check_file(path, MAX_VIDEO_BYTES)
    with _refusing_damage(path), pq.ParquetFile(path, buffer_size=1 << 20) as file:
        yield file


def _column(table: pa.Table, name: str, place: int = 0, width: int = 1) -> NDArray[np.float64]:
    """One of the `width` numbers in each row of a feature. A null is NaN."""
    values = table[name].combine_chunks()
    while pa.types.is_nested(values.type):
        values = pc.list_flatten(values)
    if len(values) != len(table) * width:
        raise ValueError(f"{name} does not have the {width} numbers in each row that {INFO} states")
    return np.asarray(values.to_numpy(zero_copy_only=False)[place::width], np.float64)


def _stored_pictures(root: Path, path: Path, camera: str, rows: Sequence[int]) -> Pictures:
    """The frames of a camera whose images are inside the table, or beside it."""
    if sorted(rows) != rows:
        raise ValueError(f"the rows of {path} are not in the order of their frames")

    def pictures(numbers: Sequence[int]) -> Generator[Picture, None, None]:
        wanted = {rows[number] for number in numbers}
        with _parquet(path) as file:
            cells = (cell for batch in file.iter_batches(8, columns=[camera]) for cell in batch[0])
            for row, cell in zip(range(max(wanted) + 1), cells, strict=False):
                if row in wanted:
                    image = cell.as_py()
                    content = image["bytes"] or (root / inside(image["path"])).read_bytes()
                    yield decode_image(content, f"in row {row + 1} of {path}")

    return pictures
