"""A calibration's motors on a cart, in real time. Every key at the terminal is a stop."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from endorsi.calibration.motors import Motors, Signs
from endorsi.calibration.strokes import check_free
from endorsi.console.terminal import Keyboard
from endorsi.errors import Refusal
from endorsi.picture_motion import Floats
from endorsi.runtime.frames import Frame
from endorsi.runtime.session import RigSession
from endorsi_core import Reason

POLL_S = 0.02


class CartJogger:
    """The `Jogger` of an opened rig. One that is not physical may do without a `keyboard`."""

    def __init__(self, cart: RigSession, keyboard: Keyboard | None) -> None:
        self._cart, self._keyboard = cart, keyboard
        self.motors = Motors(cart.rig, cart.connection.board)
        self._records: list[NDArray[np.void]] = []
        self._seen_ns = 0

    @contextmanager
    def armed(self, signs: Signs) -> Iterator[None]:
        self._check_keys()
        self._records, self._seen_ns = [], time.monotonic_ns()
        self._cart.jog(config=self.motors.config(signs), on_ticks=self._records.append)
        try:
            yield
        finally:
            self._cart.finish()

    def step(self, command: Floats) -> Frame:
        while True:
            self._check_keys()
            self._cart.steer(command)
            status = self._cart.status()
            check_free(status.loop, status.cause)
            if frame := self._cart.camera.next_frame(self._seen_ns, POLL_S):
                self._seen_ns = frame.captured_ns
                return frame

    def records(self) -> NDArray[np.void]:
        return np.concatenate(self._records)

    def _check_keys(self) -> None:
        if not self._keyboard:
            self._cart.heartbeat()
        elif self._keyboard.read(0) or self._keyboard.ended:
            self._cart.stop(Reason.EMERGENCY)
            raise Refusal(
                "the calibration was stopped from the terminal. Run it to its end before any trial."
            )
