"""Sensors that a driver does not read itself."""

import pkgutil
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from endorsi.drivers.host_board import working
from endorsi.drivers.lab_code import allow_code, describe_error
from endorsi.errors import Refusal
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rigs import Rig
from endorsi.runtime.connection import Breakdown
from endorsi.runtime.sensors import Sensors

Source = Callable[[], Iterable[object]]  # yields each reading as it is taken

FIRST_READING_S = 2.0


def named_sources(workspace: Workspace, rig: Rig) -> dict[str, Source]:
    """The functions that the rig file gives as `source`."""
    sources = {}
    for name, channel in rig.sensors.items():
        if channel.source:
            allow_code(workspace, rig)
            try:
                sources[name] = pkgutil.resolve_name(channel.source)
            except Exception as error:
                raise Refusal(
                    f"cannot load {channel.source} for the sensor {name} ({describe_error(error)}). Mend "
                    f"`source` in rig {rig.name}, and put its module beside that file or on PYTHONPATH."
                ) from error
    return sources


@contextmanager
def reading(sources: dict[str, Source], sensors: Sensors, breakdown: Breakdown) -> Iterator[None]:
    """Read each source on a thread of its own. Entering waits a while for every channel's first reading."""

    def read(name: str, closing: threading.Event) -> None:
        for value in sources[name]():
            if closing.is_set():
                return
            sensors.publish(name, value, time.monotonic_ns())

    with ExitStack() as threads:
        for name in sources:
            threads.enter_context(working(partial(read, name), breakdown))
        deadline_s = time.monotonic() + FIRST_READING_S
        while sensors.silence(time.monotonic_ns()) and not breakdown.cause and time.monotonic() < deadline_s:
            time.sleep(0.01)
        yield
