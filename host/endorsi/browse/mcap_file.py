"""A trial as an MCAP file. Its messages are Protobuf, which both Foxglove and Rerun decode."""

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
from google.protobuf import descriptor_pb2, message_factory, timestamp_pb2
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pool import DescriptorPool
from mcap.writer import Writer
from msgspec.structs import asdict

from endorsi.browse.catalogue import Row
from endorsi.evidence.files import new_file
from endorsi.evidence.recordings import Recording
from endorsi.evidence.tables import HINT_PARTS, STAGES, Rows
from endorsi.evidence.trials import TrialEntry
from endorsi.evidence.video import to_jpeg
from endorsi_core import SECOND_NS

# The names and numbers are Foxglove's, by which viewers know a picture.
IMAGE_SCHEMA = "foxglove.CompressedImage"
IMAGE_FIELDS = (
    Field(name="timestamp", number=1, type=Field.TYPE_MESSAGE, type_name=".google.protobuf.Timestamp"),
    Field(name="data", number=2, type=Field.TYPE_BYTES),
    Field(name="format", number=3, type=Field.TYPE_STRING),
    Field(name="frame_id", number=4, type=Field.TYPE_STRING),
)


@dataclass(frozen=True)
class Topic:
    name: str
    schema: str
    fields: Sequence[Field]
    messages: Iterable[tuple[int, Mapping[str, object]]]  # each with its time in ns, oldest first


def _numbers(name: str, schema: str, parts: Sequence[str], rows: Rows, column: str, start_ns: int) -> Topic:
    fields = [Field(name=part, number=number, type=Field.TYPE_DOUBLE) for number, part in enumerate(parts, 1)]
    values = rows[column].reshape(len(rows), len(parts)).astype(float).tolist()
    messages = (
        (start_ns + round(time_s * SECOND_NS), dict(zip(parts, own, strict=True)))
        for time_s, own in zip(rows["time_s"].tolist(), values, strict=True)
    )
    return Topic(name, f"endorsi.{schema}", fields, messages)


def _pictures(recording: Recording, start_ns: int) -> Iterator[tuple[int, Mapping[str, object]]]:
    times_ns = start_ns + np.round(recording.frame_times_s * SECOND_NS).astype(np.int64)
    for time_ns, pixels in zip(times_ns.tolist(), recording.frames(), strict=True):
        stamp = {"seconds": time_ns // SECOND_NS, "nanos": time_ns % SECOND_NS}
        yield time_ns, {"timestamp": stamp, "data": to_jpeg(pixels), "format": "jpeg", "frame_id": "camera"}


def _topics(recording: Recording, start_ns: int) -> Iterator[Topic]:
    ticks, robot = recording.ticks, recording.robot
    yield Topic("/camera", IMAGE_SCHEMA, IMAGE_FIELDS, _pictures(recording, start_ns))
    for stage in STAGES:
        yield _numbers(f"/commands/{stage}", "Command", robot.roles, ticks, stage, start_ns)
    yield _numbers("/position", "Position", robot.roles, ticks, "position", start_ns)
    yield _numbers("/hint", "Hint", HINT_PARTS, ticks, "hint", start_ns)
    yield _numbers("/intervention", "Intervention", ["active"], ticks, "intervention", start_ns)
    for sensor in robot.sensors:
        parts = [f"value_{index}" for index in range(sensor.size)] if sensor.size > 1 else ["value"]
        readings = recording.readings(sensor.name)
        yield _numbers(f"/sensors/{sensor.name}", f"Reading{sensor.size}", parts, readings, "value", start_ns)


def _encoded(writer: Writer, topic: Topic) -> Iterator[tuple[int, int, bytes]]:
    """Registers the topic, and gives the time, channel and bytes of each message."""
    package, _, name = topic.schema.partition(".")
    files, pool = descriptor_pb2.FileDescriptorSet(), DescriptorPool()
    timestamps = files.file.add()
    timestamp_pb2.DESCRIPTOR.CopyToProto(timestamps)
    # With no syntax named, it is proto2, which also writes a field that is zero.
    own = files.file.add(name=f"{package}/{name}.proto", package=package, dependency=[timestamps.name])
    for field in own.message_type.add(name=name, field=topic.fields).field:
        field.label = Field.LABEL_OPTIONAL
    for file in files.file:
        pool.Add(file)
    message = message_factory.GetMessageClass(pool.FindMessageTypeByName(topic.schema))
    schema = writer.register_schema(topic.schema, "protobuf", files.SerializeToString())
    channel = writer.register_channel(topic.name, "protobuf", schema)
    return ((time_ns, channel, message(**values).SerializeToString()) for time_ns, values in topic.messages)


def write_mcap(recording: Recording, trial: TrialEntry, row: Row, path: Path) -> None:
    start_ns = round(datetime.fromisoformat(trial.armed_at).timestamp() * 1000) * (SECOND_NS // 1000)
    robot = recording.robot
    units: dict[str, str] = {axis.role: f"{axis.rate:g} {axis.unit}/s a motor unit" for axis in robot.axes}
    with new_file(path) as staging, staging.open("wb") as file:
        writer = Writer(file)
        writer.start(library="endorsi")
        writer.add_metadata("trial", {key: str(value) for key, value in asdict(row).items()})
        writer.add_metadata("units", {**units, **{f"sensors/{s.name}": s.unit for s in robot.sensors}})
        streams = [_encoded(writer, topic) for topic in _topics(recording, start_ns)]
        for time_ns, channel, content in heapq.merge(*streams):
            writer.add_message(channel, log_time=time_ns, data=content, publish_time=time_ns)
        writer.finish()  # type: ignore[no-untyped-call]
