"""The three threads that run a trial in real time. If one fails, the motors stop."""

import logging
import threading
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from endorsi.runtime.frames import Camera
from endorsi.runtime.interfaces import Observation
from endorsi.runtime.runner import TrialRunner
from endorsi_core import ControlLoop, Reason

OnTicks = Callable[[NDArray[np.void]], object]  # given the loop's tick records as they come

POLL_S = 0.025
JOIN_S = 2.0

log = logging.getLogger(__name__)


class TrialThreads:
    """One watches the camera, one plans and one records, so that none can hold up another."""

    def __init__(
        self, runner: TrialRunner, camera: Camera, loop: ControlLoop, on_ticks: OnTicks | None = None
    ) -> None:
        self.runner = runner
        self.plan_ms: float | None = None
        self._camera, self._loop = camera, loop
        self._on_ticks = on_ticks or (lambda _: None)
        self._newest: Observation | None = None
        self._fresh = threading.Event()
        self._ending = threading.Event()
        self._watcher = self._thread(self._watch, Reason.CAMERA_ERROR)
        self.planner = self._thread(self._plan, Reason.PLANNER_ERROR)
        self.recorder = self._thread(self._record, Reason.RECORDER_ERROR)

    def start(self) -> None:
        for thread in (self._watcher, self.planner, self.recorder):
            thread.start()

    def end(self) -> None:
        """Let the recorder write what is left. A thread that hangs is left behind, still alive."""
        self._ending.set()
        self._fresh.set()
        for thread in (self._watcher, self.recorder, self.planner):
            thread.join(JOIN_S)

    def _thread(self, work: Callable[[], None], reason: Reason) -> threading.Thread:
        def run() -> None:
            try:
                work()
            except BaseException as error:
                self.runner.breakdown.report(reason, str(error) or repr(error))
                log.exception("%s", reason.sentence)

        return threading.Thread(target=run, name=work.__name__.strip("_"), daemon=True)

    def _watch(self) -> None:
        seen_ns = self.runner.armed_ns
        while not self._ending.is_set():
            if frame := self._camera.next_frame(seen_ns, POLL_S):
                seen_ns = frame.captured_ns
                if observation := self.runner.observe(frame):
                    self._newest = observation
                    self._fresh.set()
                    self.runner.check_motion(observation)

    def _plan(self) -> None:
        planned = None
        while self.runner.has_pilot:
            self._fresh.wait()
            self._fresh.clear()
            # After the clearing, which may have erased the call to end.
            if self._ending.is_set() or not self._loop.armed:
                return
            observation = self._newest
            if observation and observation is not planned:
                start_s = time.perf_counter()
                self.runner.plan(observation)
                self.plan_ms = 1000 * (time.perf_counter() - start_s)
                planned = observation

    def _record(self) -> None:
        while not self._ending.wait(POLL_S):
            self._on_ticks(self.runner.record())
        self._watcher.join(JOIN_S)
        self._on_ticks(self.runner.record())
