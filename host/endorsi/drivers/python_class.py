"""The driver for a robot that a lab's Python class moves."""

import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import Connection as Pipe
from typing import Any

import numpy as np

from endorsi.drivers import class_process
from endorsi.drivers.camera import FIRST_FRAME_S, check_sight, open_camera
from endorsi.drivers.host_board import open_host_board, working
from endorsi.drivers.lab_code import allow_code
from endorsi.drivers.link import Link
from endorsi.drivers.pictures import as_frame
from endorsi.drivers.sensor_sources import named_sources, reading
from endorsi.errors import Refusal
from endorsi.evidence.files import digest_value
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rigs import Rig
from endorsi.runtime.config import motor_wiring
from endorsi.runtime.connection import Breakdown, Connection
from endorsi.runtime.frames import Frame, NewestFrame
from endorsi.runtime.sensors import Sensors
from endorsi_core import SECOND_NS, WATCHDOG_NS, PtyBoard, Reason

MOVE_PERIOD_S = 0.02
SILENCE_S = WATCHDOG_NS / SECOND_NS  # as long as the board itself waits for a command
START_S = 30.0  # for the import, and again for `open`


@dataclass
class Ceasing:
    """Lets the stop test withhold commands, and learn whether the class was slowed down all the same."""

    on: bool = False  # the class is sent no command at all, not even a stop
    fastest: float = 0.0  # of the commands so far
    unslowed_s: float = 0.0  # the latest time at which that was still the last that the class had been given

    def note(self, asked_s: float, last: list[float]) -> None:
        if (speed := max(map(abs, last))) >= self.fastest:
            self.fastest, self.unslowed_s = speed, asked_s


@dataclass(frozen=True)
class ClassDriver:
    """The `Driver` of a `python` rig. The class runs in a process of its own."""

    workspace: Workspace
    rig: Rig
    ceasing: Ceasing = field(default_factory=Ceasing)

    def declares_physical(self) -> bool:
        """Whether the class says that real motors move. It is imported, and no instance is made."""
        with self._process() as process:
            return self._declaration(process)

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        rig = self.rig
        with ExitStack() as opened:
            keep = opened.enter_context
            claims = keep(ExitStack())  # let go last, once the class has closed its robot
            process = keep(self._process())
            physical = self._declaration(process)
            check_sight(rig, physical)
            if physical:
                claims.enter_context(_sole_writer(rig))
            sources = named_sources(self.workspace, rig)
            still, films = [0.0] * len(rig.robot.axes), not rig.camera
            process.ask((rig.options, still, SILENCE_S, films), START_S)
            board, link = keep(open_host_board(rig))
            sensors, breakdown = Sensors(rig.sensors), Breakdown(link.loop)
            keep(working(partial(self._move, process, board, link, sensors), breakdown))
            if rig.camera:
                camera = keep(open_camera(rig, self.workspace.root))
            else:
                camera = NewestFrame()
                keep(working(partial(self._film, process, camera, physical), breakdown))
                _await_picture(camera, breakdown, process.name)
            keep(reading(sources, sensors, breakdown))
            yield Connection(
                loop=link.loop,
                board=link.info,
                physical=physical,
                camera=camera,
                sensors=sensors,
                breakdown=breakdown,
            )

    @contextmanager
    def _process(self) -> Iterator["_Process"]:
        allow_code(self.workspace, self.rig)
        commands, their_commands = socket.socketpair()
        frames, their_frames = socket.socketpair()
        with their_commands, their_frames:
            ends = their_commands.fileno(), their_frames.fileno()
            # In a session of its own, Ctrl-C leaves it to obey the stop. What it prints is no result.
            child = subprocess.Popen(
                [sys.executable, "-P", class_process.__file__, *map(str, ends)],
                stdin=subprocess.PIPE,
                stdout=2,
                pass_fds=ends,
                start_new_session=True,
            )
        process = _Process(str(self.rig.driver_class), child, Pipe(commands.detach()), Pipe(frames.detach()))
        try:
            yield process
        finally:
            process.end()

    def _declaration(self, process: "_Process") -> bool:
        said = process.ask((self.rig.driver_class, sys.path), START_S)
        physical, stop_ms = said["physical"], said["stops_within_ms"]
        if not isinstance(physical, bool):
            raise Refusal(
                f"{process.name} must say `physical = True` or `False`. See docs/add-your-robot.md."
            )
        if physical and not (isinstance(stop_ms, int | float) and 0 < stop_ms <= 1000 * SILENCE_S):
            raise Refusal(
                f"{process.name} is physical, so its robot must stop by itself when commands cease, and it "
                f"must say how soon: `stops_within_ms`, at most {1000 * SILENCE_S:g}. "
                "See docs/add-your-robot.md."
            )
        return physical

    def _move(
        self, process: "_Process", board: PtyBoard, link: Link, sensors: Sensors, closing: threading.Event
    ) -> None:
        wiring = motor_wiring(self.rig.robot, link.info)
        moved_s = time.monotonic()
        while not closing.wait(moved_s + MOVE_PERIOD_S - time.monotonic()):
            before_s, moved_s = moved_s, time.monotonic()
            # After such a gap the robot has stopped by itself, and must not jump back to speed.
            if moved_s - before_s > SILENCE_S and link.loop.armed:
                link.loop.stop(Reason.HOST_STALLED)
            output = board.outputs @ wiring if link.loop.armed else np.zeros(wiring.shape[1])
            readings, last = process.ask(None if self.ceasing.on else output.tolist(), SILENCE_S)
            self.ceasing.note(moved_s, last)
            for name, value in readings.items():
                sensors.publish(name, value, time.monotonic_ns())

    def _film(
        self, process: "_Process", camera: NewestFrame, physical: bool, closing: threading.Event
    ) -> None:
        while not closing.is_set():
            picture, captured_ns = process.receive(process.frames)
            camera.publish(Frame(as_frame(picture, self.rig), captured_ns, rendered=not physical))


@dataclass(frozen=True)
class _Process:
    """The host's end of `class_process`."""

    name: str
    child: subprocess.Popen[bytes]
    commands: Pipe
    frames: Pipe

    def ask(self, request: object, timeout_s: float) -> Any:
        with suppress(OSError):
            self.commands.send(request)
        if not self.commands.poll(timeout_s):
            # It must never wake up and send the old command.
            self.child.kill()
            raise Refusal(f"{self.name} did not answer in {1000 * timeout_s:g} ms, so it was ended.")
        return self.receive(self.commands)

    def receive(self, pipe: Pipe) -> Any:
        try:
            answer = pipe.recv()
        except (EOFError, OSError):
            raise Refusal(f"the process of {self.name} has died.") from None
        if isinstance(answer, str):
            raise Refusal(f"{self.name} failed: {answer}")
        return answer

    def end(self) -> None:
        self.commands.close()
        with self.child:
            try:
                self.child.wait(class_process.LAST_WORDS_S)
            except subprocess.TimeoutExpired:
                self.child.kill()


def _await_picture(camera: NewestFrame, breakdown: Breakdown, name: str) -> None:
    deadline_s = time.monotonic() + FIRST_FRAME_S
    while not camera.next_frame(0, MOVE_PERIOD_S):
        if breakdown.cause or time.monotonic() > deadline_s:
            raise Refusal(breakdown.cause or f"`frame` of {name} gave no picture in {FIRST_FRAME_S:g} s.")


def _sole_writer(rig: Rig) -> socket.socket:
    """Held while the robot is open. Like the interlock, it needs no file and ends with its process."""
    claim = socket.socket(socket.AF_UNIX)
    try:
        claim.bind(f"\0endorsi-driver/{digest_value([rig.driver_class, rig.options])}")
    except OSError:
        claim.close()
        raise Refusal(f"another EndoRSI command has {rig.driver_class} open. Close it.") from None
    return claim
