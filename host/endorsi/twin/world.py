"""One attempt in a rigid scene: the scene, the scope in it, and the judge who watches."""

import cmath
import math
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from endorsi.evidence.video import Image
from endorsi.robot.rigs import Rig, twin_rig
from endorsi.twin.camera import TipCamera
from endorsi.twin.interfaces import Advice, Options, Verdict
from endorsi.twin.jit import narrowed
from endorsi.twin.judge import OVERLAP_MM, Judge, Moment
from endorsi.twin.optics.contact import least_clearance
from endorsi.twin.scenes import TASKS, CoveredPlate, Lumen, Setup, find_setup
from endorsi.twin.scope import NOSE_ROUNDING, Scope
from endorsi.twin.seeds import generators
from endorsi.twin.settings import Physics, make_physics
from endorsi.twin.steering import aim_at_opening, command_for, up_left

# A rescuer steps in when the teacher would not advance, and the scope is this near a wall.
WARY_MM = 12.0


class World:
    """A `TrialState` whose walls neither yield nor guide."""

    def __init__(self, setup: Setup, seed: int, rig: Rig | None = None, judged: bool = True) -> None:
        for_scene, for_scope, for_camera, self.operator_rng = generators(seed, 4)
        rig = rig or twin_rig(setup.platform)
        self.robot = rig.robot
        self.physics = make_physics(rig, setup.settings, Physics)
        self.scene = setup.scene(self.physics, for_scene)
        self.rule = self.scene.rule
        self.scope = Scope(self.physics, self.scene.start, for_scope, self.robot)
        self.camera = TipCamera(self.physics, self.scene.lighting, for_camera)
        self._judge, self._judged = Judge(self.scene.blocked), judged
        self.least_clearance_mm = math.inf
        self.clearance_mm()  # Compiling must not wait until the motors are armed.

    @property
    def tip_z(self) -> float:
        return float(self.scope.pose.tip[2])

    def capture(self) -> Image:
        return self.camera.capture(self.scene.surface, self.scope.pose)

    def readings(self) -> dict[str, Any]:
        return {}

    def clearance_mm(self) -> float:
        """From the body to the nearest wall; negative where they overlap."""
        return least_clearance(narrowed(self.scene.surface), self.scope.body(self.scene.in_lumen(self.tip_z)))

    def step(self, command: ArrayLike) -> None:
        insert, *turns = self.robot.by_role(command).tolist()
        if not self._judged and self.clearance_mm() <= -OVERLAP_MM:
            insert = min(insert, 0)
        self.scope.step((insert, *turns), self.scene.in_lumen(self.tip_z))
        self.scene.step(self.tip_z)

    def judge(self, insert: float) -> Verdict | None:
        centre, radius_mm = self.scene.target(self.tip_z)
        in_view = self.camera.sees(self.scope.pose.seen(centre), radius_mm)
        clearance_mm = self.clearance_mm()
        self.least_clearance_mm = min(self.least_clearance_mm, clearance_mm)
        return self._judge.watch(Moment(insert, clearance_mm, self.tip_z >= self.scene.goal_z, in_view))

    def measures(self) -> dict[str, float]:
        centre, _ = self.scene.target(self.tip_z)
        covered = {"covered_s": self.scene.covered_s} if isinstance(self.scene, CoveredPlate) else {}
        return covered | {
            "least_clearance_mm": self.least_clearance_mm,
            "miss_mm": math.dist(centre[:2], self.scope.pose.tip[:2]),
            "inserted_mm": self.scope.inserted_mm,
        }

    def advice(self) -> Advice:
        if isinstance(self.scene, CoveredPlate) and self.scene.closing:
            return Advice(np.zeros(len(self.robot.axes)), self.clearance_mm() < WARY_MM, settled=False)
        if isinstance(self.scene, Lumen):
            error_rad, pace = self._aim_in_lumen(self.scene)
        else:
            error_rad, pace = self._aim_at_plate()
        bend, roll = up_left(self.scope.bend), self.scope.roll
        command = command_for(self.robot, self.physics, min(max(pace, 0), 1), up_left(error_rad), bend, roll)
        return Advice(command, astray=pace <= 0 and self.clearance_mm() < WARY_MM, settled=pace > 0.6)

    def _aim_in_lumen(self, lumen: Lumen) -> tuple[complex, float]:
        ahead_mm = 10.0
        off_rad = self.scope.pose.bearing(lumen.centre_ahead(self.tip_z, ahead_mm))
        # A bend swings the tip sideways as it turns it, and both shrink the bearing.
        return off_rad / (1 + self.physics.section_mm / 2 / ahead_mm), 1 - abs(off_rad) / 0.3

    def _aim_at_plate(self) -> tuple[complex, float]:
        pose = self.scope.pose
        centre, radius_mm = self.scene.target(self.tip_z)
        nose = pose.tip - NOSE_ROUNDING * self.physics.diameter_mm / 2 * pose.axes[2]
        x, y, gap_mm = centre - nose
        return aim_at_opening(complex(x, y) * cmath.rect(1, self.scope.roll), gap_mm, radius_mm, self.physics)


@dataclass(frozen=True)
class BenchTask:
    """The `Task` of one of the rigid scenes."""

    name: str
    targets: tuple[str, ...] = ()

    @property
    def rig(self) -> Rig:
        setup = TASKS[self.name]
        rig = twin_rig(setup.platform)
        geometry = msgspec.structs.replace(rig.geometry, aperture_mm=float(setup.physics.aperture_mm))
        return msgspec.structs.replace(rig, geometry=geometry)

    def check(self, options: Options, rig: Rig) -> None:
        self._setup(options, rig)

    def attempt(self, options: Options, rig: Rig, seed: int, judged: bool) -> World:
        return World(self._setup(options, rig), seed, rig, judged)

    def _setup(self, options: Options, rig: Rig) -> Setup:
        setup = find_setup(self.name, options)
        make_physics(rig, setup.settings, Physics)
        return setup
