"""One attempt in an anatomy."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from endorsi.errors import Refusal
from endorsi.evidence.video import Image
from endorsi.robot.robot import Robot
from endorsi.twin.anatomy import Anatomy
from endorsi.twin.interfaces import Advice, Verdict
from endorsi.twin.mechanics.flexible_scope import FlexibleScope
from endorsi.twin.navigation.judge import Judge, Moment
from endorsi.twin.navigation.mission import Mission, fits
from endorsi.twin.navigation.teacher import Teaching
from endorsi.twin.optics.endoscope import Endoscope
from endorsi.twin.optics.look import Look
from endorsi.twin.pose import Pose
from endorsi.twin.scope import ROLL_SD_RAD
from endorsi.twin.seeds import generators
from endorsi.twin.settings import RodPhysics
from endorsi_core import FRAME_SIDE

ANY_TARGET = "any"
PANEL_OFFSET_MM = (4.0, 9.0)
LUMEN_OFFSET = 0.3  # at most, of the room beside the scope
LEAN_SD_RAD = 0.02
START_SPREAD_MM = 4.0
FORCE_NOISE_N = 0.01
SPOT_LINKS = 3  # the stretch of shaft that presses on one spot of wall


class Voyage:
    """A `TrialState` whose walls guide the scope and push back. Its sensor `force` is the drive's push."""

    def __init__(self, anatomy: Anatomy, look: Look, physics: RodPhysics, robot: Robot, seed: int) -> None:
        for_start, for_scope, for_camera, self.operator_rng, self._sensor_rng = generators(seed, 5)
        self.anatomy, self.physics, self.robot = anatomy, physics, robot
        guide, out_mm = _start(anatomy, physics, for_start)
        self.target = _choose_target(anatomy, physics, for_start)
        stop = f" and hold still for {physics.hold_s:g} s" if physics.hold_s else ""
        goal = "Pass the opening" if anatomy.artwork else f"Reach the far end of {self.target}"
        self.rule = f"{goal}{stop}{', then come back' if physics.come_back else ''}."
        self.mission = Mission(anatomy.centreline, self.target, physics.within_mm)
        self.scope = FlexibleScope(anatomy.field, guide, physics, robot, for_scope)
        self.scope.enter(out_mm)
        self.camera = Endoscope(look, FRAME_SIDE, for_camera)
        self._start_out_mm, self._least_clearance_mm = self.scope.rod.out_mm, math.inf
        self._look_around()
        self._judge = Judge(self.mission, physics, self.moment.place.along_mm)
        self._teaching = Teaching(
            self.mission, self.scope, physics, robot, guide if anatomy.artwork else None
        )

    def capture(self) -> Image:
        return self.camera.picture(self.anatomy, self.pose, swell_mm=self.scope.swell_mm)

    def readings(self) -> dict[str, Any]:
        force_n = self.scope.rod.push_n + self._sensor_rng.normal(0, FORCE_NOISE_N)
        readings: dict[str, Any] = {"sensors": {"force": np.array([force_n], np.float32)}}
        if self.physics.hints:
            hint = [0, 0] if self._judge.returning else self.mission.hint(self.moment.place, self.pose)
            readings["hint"] = np.array(hint, np.float32)
        return readings

    def step(self, command: ArrayLike) -> None:
        self.scope.step(self.robot.by_role(command).tolist())
        self._look_around()

    def judge(self, insert: float) -> Verdict | None:
        return self._judge.watch(insert, self.moment)

    def advice(self) -> Advice:
        return self._teaching.advise(self.moment, self.pose, self._judge.returning)

    def measures(self) -> dict[str, float]:
        return {
            "least_clearance_mm": self._least_clearance_mm,
            "miss_mm": math.dist(self.pose.tip, self.mission.route.at(self.mission.goal_mm)),
            "inserted_mm": self.scope.rod.out_mm - self._start_out_mm,
            "peak_force_n": self._judge.peak_force_n,
            "scraped_s": self._judge.scraped_s,
            "progress": self._judge.progress,
        }

    def _look_around(self) -> None:
        rod = self.scope.rod
        self.pose = rod.pose
        force_n = float(np.convolve(rod.presses_n, np.ones(SPOT_LINKS)).max())
        self.moment = Moment(self.mission.place(self.pose.tip), force_n, float(rod.presses_n[-1]))
        self._least_clearance_mm = min(self._least_clearance_mm, rod.clearance_mm)


def _start(anatomy: Anatomy, physics: RodPhysics, rng: np.random.Generator) -> tuple[Pose, float]:
    """The guide's pose, and how far out of it the scope starts."""
    entry, root = anatomy.entry, anatomy.centreline.branches[0]
    out_mm = physics.section_mm + physics.diameter_mm + rng.uniform(0, START_SPREAD_MM)
    if anatomy.artwork:
        drawn_mm = rng.uniform(*PANEL_OFFSET_MM)
        offset_mm = drawn_mm if physics.offset_mm is None else physics.offset_mm
        back_mm = out_mm
    else:
        room_mm = max(root.radii[0] - physics.diameter_mm / 2, 0)
        offset_mm = rng.uniform(0, LUMEN_OFFSET) * room_mm
        back_mm = 0.0
        out_mm = min(out_mm, math.dist(root.points[0], root.points[-1]) / 2)
    sideways = entry.rolled(rng.uniform(0, math.tau)).axes[0]
    ahead = entry.axes[2] + rng.normal(0, LEAN_SD_RAD, 2) @ entry.axes[:2]
    mouth = entry.tip + offset_mm * sideways - back_mm * ahead
    return Pose.looking(mouth, ahead, rng.normal(0, ROLL_SD_RAD), down=entry.axes[1]), out_mm


def _choose_target(anatomy: Anatomy, physics: RodPhysics, rng: np.random.Generator) -> str:
    if physics.target != ANY_TARGET:
        return physics.target
    centreline = anatomy.centreline
    roomy = [
        name for name in anatomy.targets if fits(centreline.route(centreline.find(name)), physics.diameter_mm)
    ]
    if not roomy:
        raise Refusal(
            f"a scope {physics.diameter_mm:g} mm wide fits no route here. Set a smaller diameter_mm."
        )
    return roomy[rng.integers(len(roomy))]
