"""Follows the camera for every page at once: its newest frame as JPEG, and whether it is alive."""

import threading
import time
from typing import Self

from endorsi.console.messages import Gauge
from endorsi.errors import Refusal
from endorsi.evidence.video import to_jpeg
from endorsi.runtime.frames import Camera
from endorsi_core import PLAN_GAP_NS

POLL_S = 0.1
SLOW_HZ = 15


class Picture:
    def __init__(self, camera: Camera) -> None:
        self._camera = camera
        self._changed = threading.Condition()
        self._jpeg: bytes | None = None
        self._changed_ns = 0
        self._failure = ""
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._follow, name="picture")

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()

    def newer_than(self, shown: bytes | None, timeout_s: float) -> bytes | None:
        with self._changed:
            return self._changed.wait_for(lambda: None if self._jpeg is shown else self._jpeg, timeout_s)

    def gauge(self) -> Gauge:
        if self._failure:
            return Gauge("bad", "failed")
        if time.monotonic_ns() - self._changed_ns > PLAN_GAP_NS:
            return Gauge("bad", "no new picture")
        if not (rate_hz := self._camera.rate_hz):
            return Gauge("ok", "live")
        return Gauge("warn" if rate_hz < SLOW_HZ else "ok", f"{rate_hz:.0f} frames/s")

    @property
    def obstacle(self) -> str:
        if self.gauge().level != "bad":
            return ""
        return self._failure or "the camera has stalled or its picture is frozen. Check its cable."

    def _follow(self) -> None:
        previous = None
        while not self._closing.is_set():
            try:
                frame = self._camera.next_frame(previous.captured_ns if previous else 0, POLL_S)
            except Refusal as failure:
                self._failure = str(failure)
                return
            if frame and not frame.repeats(previous):
                jpeg = to_jpeg(frame.pixels)
                with self._changed:
                    self._jpeg = jpeg
                    self._changed_ns = frame.captured_ns
                    self._changed.notify_all()
            previous = frame or previous
