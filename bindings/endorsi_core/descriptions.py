"""What a board says that it is, in answer to HELLO."""

import zlib
from dataclasses import dataclass
from typing import Any

from endorsi_core._native import ffi, lib
from endorsi_core.constants import HUNDREDTHS, PROTOCOL_VERSION, THOUSANDTHS, UNIT_SECOND

BOARD_OF = {"er1": "four", "er2": "six", "er3": "six"}
SPECS: dict[str, Any] = {
    name: ffi.new("board_spec_t *", getattr(lib, f"board_{name}"))
    for name in ("four", "four_sensed", "six", "six_sensed", "direct")
}
_UNITS = {lib.SENSOR_NONE: "", lib.SENSOR_AMPERES: "A", lib.SENSOR_NEWTONS: "N"}


@dataclass(frozen=True)
class Channel:
    """One motor, with the board's own limits for it."""

    role: int | None  # The slot that it follows. None if it is unused.
    max_command: float  # Motor units.
    rise: float  # Motor units a tick.
    travel: float  # Unit-seconds either side of the neutral pose.
    has_encoder: bool
    sensor_unit: str  # "A" or "N", or empty if it has no analogue input.
    sensor_limit: float


@dataclass(frozen=True)
class BoardInfo:
    """An INFO frame. A board of another protocol has no name and no channels."""

    protocol: int
    name: str
    digest: str  # Of its whole configuration: roles, pins, limits, sensors and duty.
    simulated: bool  # The firmware core is running on a computer, with no motors.
    channels: tuple[Channel, ...]

    @property
    def version(self) -> str:
        return f"{self.name} {self.digest}"


def read_info(info: Any) -> BoardInfo:
    return BoardInfo(
        protocol=info.protocol,
        name=ffi.buffer(info.name, info.name_length)[:].decode("ascii", "replace"),
        digest=f"{info.digest:08x}",
        simulated=info.simulated,
        channels=tuple(
            _channel(each.role, each.bounds, each.has_encoder, each.sensor_unit)
            for each in info.channels[0 : info.channel_count]
        ),
    )


def describe(spec: Any) -> BoardInfo:
    """What a simulated board with this `board_spec_t` will answer."""
    return BoardInfo(
        protocol=PROTOCOL_VERSION,
        name=ffi.string(spec.name).decode(),
        digest=f"{zlib.crc32(ffi.buffer(spec)):08x}",
        simulated=True,
        channels=tuple(
            _channel(each.role, each.bounds, each.encoder.per_count != 0, each.sensor.unit)
            for each in spec.channels[0 : spec.channel_count]
        ),
    )


def _channel(role: int, bounds: Any, has_encoder: bool, unit: int) -> Channel:
    return Channel(
        role=None if role == lib.ROLE_UNUSED else role,
        max_command=bounds.max / HUNDREDTHS,
        rise=bounds.rise / HUNDREDTHS,
        travel=bounds.travel / UNIT_SECOND,
        has_encoder=has_encoder,
        sensor_unit=_UNITS[unit],
        sensor_limit=bounds.reading / THOUSANDTHS,
    )


BOARDS = {name: describe(spec) for name, spec in SPECS.items()}
