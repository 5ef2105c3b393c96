"""What a driver gives once it has connected."""

from dataclasses import dataclass, field
from typing import Protocol

from endorsi.evidence.trials import Conditions, Label
from endorsi.robot.rigs import Rig
from endorsi.runtime.controls import Controls
from endorsi.runtime.frames import Camera
from endorsi.runtime.sensors import Sensors
from endorsi_core import BoardInfo, ControlLoop, Reason


class LiveSimulator(Protocol):
    """A simulator in real time. It also stands in for the people who set a trial up, help and judge."""

    rig: Rig  # as it is in the present scene, which on the twin brings its own scope
    conditions: Conditions  # of the attempt that is set up
    rule: str  # what counts as success, or nothing if that is not known
    verdict: Label | None  # once the simulator has ended the attempt
    controls: Controls | None  # where its hands and hints go, during a trial

    def reset(self, wanted: Conditions | None) -> Conditions:
        """Set up a new attempt, as wanted or else the next in turn, and return its conditions."""


@dataclass
class Breakdown:
    """Stops the motors from any thread, and keeps the first cause for the operator."""

    loop: ControlLoop
    cause: str = ""

    def report(self, reason: Reason, cause: str) -> None:
        self.cause = self.cause or cause
        self.loop.stop(reason)

    def disarm(self, reason: Reason, cause: str) -> None:
        """As `report`, if the motors are armed. What is found after the stop did not cause it."""
        if self.loop.armed:
            self.report(reason, cause)


@dataclass(frozen=True, kw_only=True)
class Connection:
    """An opened rig: its control loop, camera and sensors."""

    loop: ControlLoop  # already ticking on its thread
    board: BoardInfo
    physical: bool  # whether real motors move: the driver's own word
    camera: Camera
    sensors: Sensors = field(default_factory=Sensors)
    simulator: LiveSimulator | None = None
    breakdown: Breakdown | None = None  # of the driver, which then stays broken
