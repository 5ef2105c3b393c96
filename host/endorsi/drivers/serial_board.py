"""The driver for EndoRSI's own board, with a camera beside it."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from endorsi.drivers.camera import check_sight, open_camera
from endorsi.drivers.link import Link, check_board, open_link
from endorsi.drivers.sensor_sources import Source, named_sources, reading
from endorsi.errors import Refusal
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rigs import Rig
from endorsi.runtime.config import loop_config
from endorsi.runtime.connection import Breakdown, Connection
from endorsi.runtime.sensors import Sensors
from endorsi_core import SECOND_NS, TICK_NS, ControlLoop

PSEUDO_TERMINALS = range(136, 144)  # Linux's major device numbers


@dataclass(frozen=True)
class SerialDriver:
    workspace: Workspace
    rig: Rig

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        rig = self.rig
        with open_link(rig.port) as link:
            check_board(link.info, rig)
            physical = is_physical(link, rig)
            check_sight(rig, physical)
            sources = _board_inputs(link, rig) | named_sources(self.workspace, rig)
            sensors, breakdown = Sensors(rig.sensors), Breakdown(link.loop)
            with open_camera(rig, self.workspace.root) as camera, reading(sources, sensors, breakdown):
                yield Connection(
                    loop=link.loop,
                    board=link.info,
                    physical=physical,
                    camera=camera,
                    sensors=sensors,
                    breakdown=breakdown,
                )


def is_physical(link: Link, rig: Rig) -> bool:
    """Whether real motors move. The board says so itself; only for an emulator does the rig file."""
    if rig.emulated and os.major(Path(rig.port).stat().st_rdev) not in PSEUDO_TERMINALS:
        raise Refusal(
            f"{rig.port} is a real serial port, not an emulator's. Remove `emulated` from rig {rig.name}."
        )
    return not (link.info.simulated or rig.emulated)


def _board_inputs(link: Link, rig: Rig) -> dict[str, Source]:
    offered = loop_config(rig, board=link.info).sensors
    wanted = [name for name, channel in rig.sensors.items() if not channel.source]
    if unknown := [name for name in wanted if name not in offered]:
        raise Refusal(
            f"the board has no input {unknown[0]}; it has {', '.join(offered) or 'none'}. "
            f"Give that sensor a `source` in rig {rig.name}."
        )
    for name in wanted:
        if rig.sensors[name].unit not in ("", unit := offered[name][1]) or rig.sensors[name].size != 1:
            raise Refusal(f"the board gives {name} as one number in {unit}. Say so in rig {rig.name}.")
    return {name: partial(_poll, link.loop, offered[name][0]) for name in wanted}


def _poll(loop: ControlLoop, slot: int) -> Iterator[float | None]:
    """None while the board is silent, so that an old reading never passes for a new one."""
    seen = None
    while True:
        snapshot = loop.snapshot()
        yield None if snapshot.status == seen else snapshot.readings[slot]
        seen = snapshot.status
        time.sleep(TICK_NS / SECOND_NS)
