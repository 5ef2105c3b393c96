"""An elastic shaft that comes out of a guide, with a bending section at its tip."""

import cmath
import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from endorsi.twin.anatomy.field import Field
from endorsi.twin.jit import Doubles
from endorsi.twin.mechanics.energy import PRESS, Load
from endorsi.twin.mechanics.solver import settle
from endorsi.twin.mechanics.vectors import AHEAD, Quaternion, product, rotated
from endorsi.twin.pose import Pose

LINK_RADII = 1.5
FEWEST_LINKS = 3
WALL_N_MM = 3.0
DRIVE_N_MM = 0.4  # for each millimetre of the diameter
LENS_RADII = 0.6  # from the middle of the rounded nose


@dataclass(frozen=True)
class Build:
    diameter_mm: float
    section_mm: float
    stiffness_n_mm2: float  # E I
    friction: float
    section_stiffness: float = 2.0  # times the shaft's, since taut tendons hold it


class Rod:
    """It starts straight, and as far inside its guide as it can be."""

    def __init__(self, field: Field, guide: Pose, build: Build) -> None:
        self._field, self._guide, self._build = field, guide, build
        self.radius_mm = build.diameter_mm / 2
        self._section_joints = max(round(build.section_mm / (LINK_RADII * self.radius_mm)), 4)
        self.link_mm = build.section_mm / self._section_joints
        self._drive_n_mm = DRIVE_N_MM * build.diameter_mm
        self._held = Rotation.from_matrix(guide.axes.T).as_quat()
        self._start_mm = -self.link_mm
        self._frames = np.tile(self._held, (FEWEST_LINKS, 1))
        self._contacts = np.zeros((FEWEST_LINKS, 4))
        self.nodes = guide.tip + np.outer(np.arange(-1, FEWEST_LINKS) * self.link_mm, guide.axes[2])
        self.shortest_mm = self._fed_mm = self.out_mm
        self.push_n = 0.0  # of the drive, along the shaft
        self.clearance_mm = math.inf  # from the surface to the nearest wall; negative where that has yielded

    @property
    def out_mm(self) -> float:
        """The length from the guide's mouth to the middle of the nose."""
        return self._start_mm + len(self._frames) * self.link_mm

    @property
    def presses_n(self) -> Doubles:
        """How hard the walls press on each link. The last is the nose."""
        return self._contacts[:, PRESS]

    @property
    def pose(self) -> Pose:
        nose = _quaternion(self._frames[-1])
        axes = np.array([rotated(nose, axis) for axis in ((1, 0, 0), (0, 1, 0), AHEAD)])
        return Pose(self.nodes[-1] + LENS_RADII * self.radius_mm * axes[2], axes)

    @property
    def bend(self) -> complex:
        """The section's, as the walls let it be: up + i left."""
        section = self._frames[-self._section_joints - 1 :]
        (x, y, _), real = product(_quaternion(section[0] * (-1, -1, -1, 1)), _quaternion(section[-1]))
        return cmath.rect(2 * math.atan2(math.hypot(x, y), real), math.atan2(-y, x))

    def settle(
        self,
        fed_mm: float,
        bend: complex = 0j,
        roll: float = 0.0,
        shift_mm: float = 0.0,
        swell_mm: float = 0.0,
    ) -> None:
        """`fed_mm` is the `out_mm` that the drive wants, and `bend` the unloaded section's, as up + i left.

        A breath moves the guide ahead by `shift_mm`, and the walls back by `swell_mm`.
        """
        vector, real = product(_quaternion(self._held), ((0, 0, -math.sin(roll / 2)), math.cos(roll / 2)))
        self._pass_guide()
        self._frames[0] = (*vector, real)
        fed_mm = max(fed_mm, self.shortest_mm)
        mouth = (self._guide.tip + shift_mm * self._guide.axes[2]).tolist()
        load = Load(
            self.radius_mm,
            self.link_mm,
            WALL_N_MM,
            float(self._build.friction),
            self._drive_n_mm,
            fed_mm - len(self._frames) * self.link_mm,
            float(swell_mm),
            abs(fed_mm - self._fed_mm),
            *mouth,
        )
        self._start_mm, nearest_mm = settle(
            self._field, load, self._rests(bend), self._start_mm, self._frames, self.nodes, self._contacts
        )
        self._fed_mm, self.clearance_mm = fed_mm, nearest_mm - self.radius_mm
        self.push_n = self._drive_n_mm * (fed_mm - self.out_mm)

    def _rests(self, bend: complex) -> Doubles:
        rests = np.zeros((len(self._frames), 4))
        rests[:, 3] = stiffness = self._build.stiffness_n_mm2 / self.link_mm
        turn = bend / abs(bend) * 2 * math.sin(abs(bend) / self._section_joints / 2) if bend else 0j
        rests[-self._section_joints :] = turn.real, -turn.imag, 0, stiffness * self._build.section_stiffness
        return rests

    def _pass_guide(self) -> None:
        """Let go of the links that have left the guide, and take hold of those that have come back."""
        while self._start_mm > 0:
            self._start_mm -= self.link_mm
            self._frames = np.vstack([self._frames[0], self._frames])
            self._contacts = np.vstack([np.zeros(4), self._contacts])
            self.nodes = np.vstack([2 * self.nodes[0] - self.nodes[1], self.nodes])
        while self._start_mm < -self.link_mm and len(self._frames) > FEWEST_LINKS:
            self._start_mm += self.link_mm
            self._frames, self._contacts, self.nodes = self._frames[1:], self._contacts[1:], self.nodes[1:]


def _quaternion(frame: Doubles) -> Quaternion:
    x, y, z, real = frame.tolist()
    return (x, y, z), real
