"""From a rig file to its driver."""

from contextlib import suppress

from msgspec.structs import replace

from endorsi.drivers.python_class import ClassDriver
from endorsi.drivers.serial_board import SerialDriver
from endorsi.errors import Refusal
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rigs import Rig, load_rig
from endorsi.runtime.interfaces import Driver


def device_driver(workspace: Workspace, rig: Rig) -> Driver:
    """The driver of a `python` or a `serial` rig."""
    return ClassDriver(workspace, rig) if rig.driver == "python" else SerialDriver(workspace, rig)


def load_declared_rig(workspace: Workspace, name: str) -> Rig:
    """A rig with its class's word on whether it is physical, for the gates that come before connecting.

    A workstation may lack the class. The rig then counts as physical.
    """
    rig = load_rig(workspace, name)
    if rig.driver == "python":
        with suppress(Refusal):
            return replace(rig, declared_physical=ClassDriver(workspace, rig).declares_physical())
    return rig
