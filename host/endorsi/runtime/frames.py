"""Frames, and how they pass from a camera to its readers."""

import threading
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from endorsi.errors import Refusal
from endorsi.evidence.video import Image
from endorsi_core import SECOND_NS, TICK_NS

CHANGES_KEPT = 10


@dataclass(frozen=True, slots=True)
class Frame:
    pixels: Image  # 400 x 400 x 3, RGB; never written to again
    captured_ns: int
    rendered: bool = False  # by a simulator, whose picture of a still scene may have no noise

    def repeats(self, earlier: "Frame | None") -> bool:
        """Whether a frozen camera gave this: a live one never gives the same pixels twice."""
        if earlier is None or self.rendered:
            return False
        # One row settles nearly every comparison.
        now, before, middle = self.pixels, earlier.pixels, len(self.pixels) // 2
        return np.array_equal(now[middle], before[middle]) and np.array_equal(now, before)


def history_of(frame: Frame, earlier: Collection[Frame]) -> tuple[Image, Image]:
    """The pictures nearest to one and two ticks before `frame`. With none earlier, it stands in itself."""

    def nearest(wanted_ns: int) -> Image:
        return min(earlier, key=lambda old: abs(old.captured_ns - wanted_ns), default=frame).pixels

    return nearest(frame.captured_ns - TICK_NS), nearest(frame.captured_ns - 2 * TICK_NS)


class Camera(Protocol):
    def next_frame(self, after_ns: int, timeout_s: float) -> Frame | None:
        """The newest frame, once there is one captured after `after_ns`; None if the time runs out.

        Raises `Refusal` when the camera has failed for good.
        """

    @property
    def rate_hz(self) -> float:
        """How often the picture has changed of late; zero until it has changed once."""


class NewestFrame:
    """A `Camera` that another thread feeds. It keeps one frame, so that no reader ever gets a backlog."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._frame: Frame | None = None
        self._failure: str | None = None
        self._changes_ns: deque[int] = deque(maxlen=CHANGES_KEPT)

    def publish(self, frame: Frame) -> None:
        with self._changed:
            if not frame.repeats(self._frame):
                self._changes_ns.append(frame.captured_ns)
            self._frame = frame
            self._changed.notify_all()

    def fail(self, cause: str) -> None:
        with self._changed:
            self._failure = cause
            self._changed.notify_all()

    def next_frame(self, after_ns: int, timeout_s: float) -> Frame | None:
        def fresh() -> Frame | None:
            if self._failure:
                raise Refusal(self._failure)
            return self._frame if self._frame and self._frame.captured_ns > after_ns else None

        with self._changed:
            return self._changed.wait_for(fresh, timeout_s)

    @property
    def rate_hz(self) -> float:
        with self._changed:
            gaps_ns = np.diff(self._changes_ns)
        return SECOND_NS / max(float(np.median(gaps_ns)), 1) if len(gaps_ns) else 0.0
