"""A rig's sensor channels: their newest readings, and the watch that disarms on them."""

from collections import deque
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from endorsi.errors import Refusal
from endorsi.robot.rig_tables import SensorChannel
from endorsi.runtime.headroom import Headroom
from endorsi_core import Reason

Values = NDArray[np.float64]
Disarm = Callable[[Reason, str], None]

MAX_WAITING = 100_000  # readings; it bounds memory when the disk hangs
# A person may back away from a limit that is already passed, unless that adds this share of the limit.
BACKING_MARGIN = 0.1


class Reading(NamedTuple):
    time_ns: int
    values: Values


class Sensors:
    """The newest reading of each channel. Any thread may publish."""

    def __init__(self, channels: Mapping[str, SensorChannel] | None = None) -> None:
        self.channels = channels or {}
        self.watch: SensorWatch | None = None
        self._newest: dict[str, Reading] = {}

    def use(self, channels: Mapping[str, SensorChannel]) -> None:
        """Between armings, a simulator may change to a scene whose scope has other sensors."""
        self._newest = {}
        self.channels = channels

    def publish(self, name: str, value: object, time_ns: int) -> None:
        """A channel that the rig file does not name is passed over."""
        if name not in self.channels or value is None:
            return
        size = self.channels[name].size
        try:
            values = np.array(value, np.float64).reshape(size)
        except (TypeError, ValueError):
            raise Refusal(
                f"the sensor {name} gave {value!r:.60}, and its `size` in the rig file is {size}."
            ) from None
        # A tracker that has lost its marker gives NaN, which is silence.
        if np.isfinite(values).all():
            self._newest[name] = reading = Reading(time_ns, values)
            if watch := self.watch:
                watch.take(name, reading)
        elif watch := self.watch:
            # An overloaded sensor may give infinity, which is past any limit on that side.
            watch.check(name, values)

    def newest(self) -> dict[str, Values]:
        return {name: reading.values for name, reading in self._newest.copy().items()}

    def live(self, now_ns: int) -> dict[str, Values]:
        """The newest readings of the channels that have not gone silent."""
        newest = self._newest.copy()
        return {
            name: newest[name].values
            for name, channel in self.channels.items()
            if name in newest and now_ns - newest[name].time_ns <= channel.silence_ms * 1e6
        }

    def silence(self, now_ns: int) -> str | None:
        """Words on the first channel that has gone silent, if one has."""
        live = self.live(now_ns)
        return next((f"no reading from {name}" for name in self.channels if name not in live), None)

    def check_ready(self, now_ns: int, backing: bool) -> None:
        if silence := self.silence(now_ns):
            raise Refusal(f"nothing was armed: there is {silence}. Check the sensor and its cable.")
        for name, values in self.newest().items():
            if not backing and excess(self.channels[name], values) > 0:
                raise Refusal(
                    f"nothing was armed: {describe_reading(name, self.channels[name], values)}, which is "
                    "past its limit. Back the scope away by hand first."
                )


class SensorWatch:
    """Holds one arming's readings until they are recorded, slows down near a limit, and disarms at it."""

    def __init__(
        self, sensors: Sensors, disarm: Disarm, allow_mm: Callable[[float], None], backing: bool = False
    ) -> None:
        """`allow_mm` is told how far the scope may advance. `backing` is for a person between trials."""
        self._channels, self._disarm, self._allow_mm = sensors.channels, disarm, allow_mm
        self._waiting = {name: deque[Reading](maxlen=MAX_WAITING) for name in self._channels}
        self._allowed_excess = dict.fromkeys(self._channels, 0.0)
        self._headrooms = {name: Headroom(channel) for name, channel in self._channels.items()}
        for name, values in sensors.newest().items():
            channel = self._channels[name]
            self._headrooms[name].take(0, values)  # It sets the pace until the next reading.
            if backing and excess(channel, values) > 0:
                scale = max(abs(bound or 0) for bound in (channel.limit, channel.min, channel.max))
                self._allowed_excess[name] = excess(channel, values) + BACKING_MARGIN * scale

    def take(self, name: str, reading: Reading) -> None:
        self._waiting[name].append(reading)
        self._headrooms[name].take(reading.time_ns, reading.values)
        self.pace()
        self.check(name, reading.values)

    def check(self, name: str, values: Values) -> None:
        if excess(self._channels[name], values) > self._allowed_excess[name]:
            self._disarm(Reason.SENSOR_LIMIT, describe_reading(name, self._channels[name], values))

    def pace(self) -> None:
        """Slow the insertion as a force nears its limit."""
        self._allow_mm(min((headroom.room_mm for headroom in self._headrooms.values()), default=np.inf))

    def drain(self) -> dict[str, list[Reading]]:
        waiting = self._waiting.items()
        return {name: [queue.popleft() for _ in range(len(queue))] for name, queue in waiting if queue}


def excess(channel: SensorChannel, values: Values) -> float:
    """By how much the reading is past a limit; zero or less if it is past none."""
    return max(
        0.0 if channel.limit is None else float(np.linalg.norm(values)) - channel.limit,
        0.0 if channel.min is None else channel.min - float(values.min()),
        0.0 if channel.max is None else float(values.max()) - channel.max,
    )


def describe_reading(name: str, channel: SensorChannel, values: Values) -> str:
    return f"{name} reads {', '.join(f'{value:.3g}' for value in values)} {channel.unit}".strip()
