"""The process in which a lab's driver class runs, so that its hang or crash cannot take a trial with it.

It imports nothing of EndoRSI, and starts as `python class_process.py COMMANDS_FD FRAMES_FD`.
"""

import os
import pkgutil
import sys
import threading
import time
import traceback
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from typing import Any, Protocol

LAST_WORDS_S = 2.0  # for `close`, once the host has gone


class RobotClass(Protocol):
    """What a lab writes. It may also have `read`, which returns {sensor: reading}, and `frame`."""

    physical: bool
    stops_within_ms: float  # after the last `move`, by itself; only a physical robot needs to say

    def open(self) -> None: ...

    def move(self, velocities: Sequence[float]) -> None:
        """One for each axis, in motor units, already limited."""

    def close(self) -> None: ...


def serve(commands: Connection, frames: Connection) -> None:
    """Every request gets one answer. A text for an answer is a failure, and the last."""
    name, sys.path[:] = commands.recv()
    kind = pkgutil.resolve_name(name)
    commands.send({key: getattr(kind, key, None) for key in ("physical", "stops_within_ms")})
    options, still, silence_s, films = commands.recv()
    robot: RobotClass = kind(**options)
    if films and not hasattr(robot, "frame"):
        raise TypeError("the class has no method `frame`, and the rig file has no `camera`")
    read = getattr(robot, "read", dict)

    def move(velocities: Sequence[float]) -> None:
        # A copy, since a class that scales its command in place would turn `still` into a motion.
        robot.move(list(velocities))

    robot.open()
    with ExitStack() as on_leaving:
        on_leaving.callback(robot.close)
        on_leaving.callback(move, still)
        if films:
            threading.Thread(target=_film, args=(robot, frames), daemon=True).start()
        commands.send({})
        last = still
        while True:
            if not commands.poll(silence_s):
                last = still
                move(last)
            # None is for the test of whether the robot stops by itself.
            if (velocities := commands.recv()) is not None:
                last = velocities
                move(last)
            commands.send((dict(read()), last))


def _film(robot: Any, frames: Connection) -> None:
    try:
        while True:
            frames.send((robot.frame(), time.monotonic_ns()))
    except Exception as error:
        _report(frames, error)


def _report(connection: Connection, error: Exception) -> None:
    with suppress(OSError):
        connection.send(f"{type(error).__name__}: {error}")
        traceback.print_exception(error)


def _die_with_host() -> None:
    """The input ends with the host, however that ends, and even while the class hangs."""
    os.read(0, 1)
    time.sleep(LAST_WORDS_S)
    os._exit(1)


def main() -> None:
    commands, frames = (Connection(int(descriptor)) for descriptor in sys.argv[1:])
    threading.Thread(target=_die_with_host, daemon=True).start()
    try:
        serve(commands, frames)
    except Exception as error:
        # The host says goodbye by hanging up, and then there is nobody to tell.
        _report(commands, error)
    sys.stdout.flush()
    os._exit(0)  # The class may have left threads running.


if __name__ == "__main__":
    main()
