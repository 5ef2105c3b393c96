"""ROS 1 and ROS 2 bags, without ROS. A bag is one episode, and each topic is a table."""

import dataclasses
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from endorsi.data.media import check_file
from endorsi.data.notices import Notices
from endorsi.data.pairing import Footage, pair
from endorsi.data.raw_episodes import Picture, RawEpisode
from endorsi.data.reading import Reading
from endorsi.data.ros_images import IMAGE_TYPES, picture_of
from endorsi.data.series import Channels
from endorsi.data.spreadsheets import read_text
from endorsi.data.tables import MAX_WIDTH, Floats, Table, choose_camera, flatten
from endorsi.errors import Refusal
from endorsi.robot.robot import Robot

MAX_BAG_BYTES = 500 * 10**9
NAMING_MESSAGES = 20  # several nodes may publish their own joints on one topic
LATENCY_S = 1.0  # stamps further than this from their arrival are on another machine's clock
NOT_COLUMNS = ("header", "layout", "__msgtype__")


def read_bag(path: Path, reading: Reading, robot: Robot) -> RawEpisode:
    if reading.time or reading.time_unit or reading.rate_hz:
        raise Refusal("a bag states its own times. Leave out --time, --time-unit and --rate.")
    bag = Bag(path)
    topics = bag.topics()
    cameras = {topic.name: topic for topic in topics if topic.kind in IMAGE_TYPES}
    camera = cameras[choose_camera(path, list(cameras), reading.camera, topics)]
    channels = Channels(str(path), topics, reading, robot)
    channels.columns()  # A wrong name is refused before the pictures are read.
    bag.lag_s = camera.foreign_lag_s()

    def pictures(numbers: Sequence[int]) -> Generator[Picture, None, None]:
        wanted = set(numbers)
        with closing(bag.messages(camera.name)) as messages:
            for number, (_, message) in enumerate(islice(messages, numbers[-1] + 1)):
                if number in wanted:
                    yield picture_of(message, f"{number + 1} of {camera.origin}")

    footage = Footage(camera.origin, len(camera.own_times_s()), pictures, table=camera, notices=bag.notices)
    return pair(path.name, footage, channels, reading)


class Bag:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.lag_s = 0.0  # from the camera's clock to the recorder's, where the two differ
        self.notices: Notices = {}

    def topics(self) -> list["Topic"]:
        found = []
        with self._open() as reader:
            for name, info in reader.topics.items():
                if info.msgtype not in reader.typestore.fielddefs:
                    # Listed, so that choosing it explains what is lacking.
                    found.append(Topic(self, name, info.msgtype or "", [f"{name} (of an unknown type)"]))
                elif info.msgcount:
                    count = 0 if info.msgtype in IMAGE_TYPES else NAMING_MESSAGES
                    first = [message for _, message in islice(_decoded(reader, name), count)]
                    columns = dict.fromkeys(column for message in first for column in _cells(message, name))
                    found.append(Topic(self, name, info.msgtype, list(columns)))
        return found

    def messages(self, topic: str) -> Generator[tuple[int, Any], None, None]:
        """Each message with the time at which it arrived, in ns."""
        with self._open() as reader:
            yield from _decoded(reader, topic)

    @contextmanager
    def _open(self) -> Iterator[AnyReader]:
        if self.path.is_file():
            check_file(self.path, MAX_BAG_BYTES)
        try:
            # Bags from before ROS 2 Iron hold no definitions of their messages.
            types = get_typestore(Stores.ROS2_HUMBLE)
            for file in (self.path if self.path.is_dir() else self.path.parent).glob("*/msg/*.msg"):
                types.register(get_types_from_msg(read_text(file), f"{file.parts[-3]}/msg/{file.stem}"))
            with AnyReader([self.path], default_typestore=types) as reader:
                yield reader
        except Refusal:
            raise
        except Exception as error:  # A damaged bag raises whatever its storage or its compressor does.
            raise Refusal(
                f"cannot read the bag {self.path} ({type(error).__name__}: {error}). If it was cut short, "
                "mend it with `rosbag reindex`, `ros2 bag reindex` or `mcap recover`."
            ) from error


def _decoded(reader: AnyReader, topic: str) -> Iterator[tuple[int, Any]]:
    for connection, arrived_ns, content in reader.messages(reader.topics[topic].connections):
        yield arrived_ns, reader.deserialize(content, connection.msgtype)


class Topic(Table):
    def __init__(self, bag: Bag, name: str, kind: str, columns: Sequence[str]) -> None:
        super().__init__(f"{name} in {bag.path}", columns)
        self.name, self.kind, self._bag = name, kind, bag

    def numbers(self, column: int) -> Floats:
        return self._rows[:, 2 + column]

    def of_other_topics(self, filled: NDArray[np.bool_]) -> NDArray[np.bool_]:
        cells = self._rows[:, 2:]
        others = np.isnan(cells[filled]).any(axis=0)
        return np.asarray(np.isfinite(cells[:, others]).any(axis=1))

    def foreign_lag_s(self) -> float:
        """How far its stamps are behind their arrival, if they are on another machine's clock; else zero."""
        arrived_s, stamps_s = self._rows[:, :2].T
        lag_s = float(np.median(arrived_s - stamps_s))
        return lag_s if abs(lag_s) > LATENCY_S and _are_times(stamps_s) else 0.0

    def own_times_s(self) -> Floats:
        """The stamps in its headers, which leave out any wait on the way; or else when messages arrived."""
        arrived_s, stamps_s = self._rows[:, :2].T
        if _are_times(stamps_s):
            for lag_s in (self._bag.lag_s, 0.0):
                if abs(np.median(arrived_s - stamps_s) - lag_s) <= LATENCY_S:
                    return np.asarray(stamps_s + lag_s)
        if stamps_s.any():
            self._bag.notices[f"the stamps of {self.name} are unusable, so it is timed by its arrival"] = ""
        return np.asarray(arrived_s)

    @cached_property
    def _rows(self) -> Floats:
        """Each message's arrival, its stamp or zero, and its columns."""
        if self.names and not self.names[0].startswith(f"{self.name}/"):
            raise Refusal(
                f"{self._bag.path} does not define {self.kind}, the type of {self.name}. "
                f"Put its definition in the bag's folder as {self.kind}.msg."
            )

        def row(arrived_ns: int, message: Any) -> list[object]:
            stamp = getattr(getattr(message, "header", message), "stamp", None)
            stamp_ns = getattr(stamp, "sec", 0) * 10**9 + getattr(stamp, "nanosec", 0)
            cells = _cells(message, self.name) if self.names else {}
            return [arrived_ns / 10**9, stamp_ns / 10**9, *(cells.get(name, np.nan) for name in self.names)]

        rows = (row(*message) for message in self._bag.messages(self.name))
        return np.fromiter(rows, np.dtype((np.float64, (2 + len(self.names),))))


def _are_times(stamps_s: Floats) -> bool:
    steps = np.diff(stamps_s)
    return bool(stamps_s.any() and (steps >= 0).all() and np.count_nonzero(steps) >= 0.9 * len(steps))


def _cells(message: Any, topic: str) -> dict[str, object]:
    cells = flatten(_plain(message), topic)
    return {name: value for name, value in cells.items() if isinstance(value, int | float)}


def _plain(value: Any) -> object:
    """A message as nested lists and mappings."""
    if isinstance(value, np.ndarray | list):
        items = value if len(value) <= MAX_WIDTH else []
        return items.tolist() if isinstance(items, np.ndarray) else [_plain(item) for item in items]
    if not dataclasses.is_dataclass(value):
        return value
    # Constants are fields too, in capitals.
    keys = [
        key.name
        for key in dataclasses.fields(value)
        if key.name not in NOT_COLUMNS and not key.name.isupper()
    ]
    fields = {key: _plain(getattr(value, key)) for key in keys}
    # A joint's place in a message may change, so its name stands for it.
    joints = fields.get("name", fields.get("joint_names"))
    if isinstance(joints, list):
        for key, inner in fields.items():
            if isinstance(inner, list) and len(inner) == len(joints):
                fields[key] = dict(zip(joints, inner, strict=True))
    return fields
