"""What lies before the scope. Each scene draws its own particulars from the trial's seed."""

import cmath
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from endorsi.errors import Refusal
from endorsi.robot.rigs import Platform, twin_rig
from endorsi.twin.camera import Lighting
from endorsi.twin.interfaces import Options
from endorsi.twin.jit import Vector
from endorsi.twin.optics.surfaces import (
    CHAMBER,
    CHAMBER_CENTRE_MM,
    PLATE,
    PLATE_FACE_MM,
    TUBE,
    Surface,
    centre_line,
    tube_radius,
)
from endorsi.twin.settings import TICK_S, Physics, make_physics, refuse_unused


class Scene(ABC):
    lighting: ClassVar[Lighting]
    unused: ClassVar[tuple[str, ...]]  # the settings that mean nothing here
    rule: ClassVar[str] = ""
    surface: Surface
    start: Vector  # of the tip, were the section straight
    goal_z = math.inf  # the tip's centre passes this to succeed
    blocked = False  # there is, or will be, no way through

    @abstractmethod
    def __init__(self, physics: Physics, rng: np.random.Generator) -> None: ...

    @abstractmethod
    def target(self, tip_z: float) -> tuple[Vector, float]:
        """The centre and the radius of what the scope should head for."""

    def in_lumen(self, tip_z: float) -> bool:
        return self.surface.kind == TUBE and tip_z > 0

    def step(self, tip_z: float) -> None:  # noqa: B027 - most scenes stand still
        """Let one tick pass."""


def _direction(rng: np.random.Generator) -> complex:
    return cmath.rect(1, rng.uniform(0, math.tau))


def _offset(physics: Physics, range_mm: tuple[float, float], rng: np.random.Generator) -> complex:
    drawn = rng.uniform(*range_mm)
    return (drawn if physics.offset_mm is None else physics.offset_mm) * _direction(rng)


def _tinted(colour: Vector, rng: np.random.Generator) -> Vector:
    red, green, blue = (colour * rng.uniform(0.88, 1.12, 3)).tolist()
    return red, green, blue


class Plate(Scene):
    lighting = Lighting(lamp=2000, room=0.06)
    unused = ("specimen",)
    rule = "Pass the hole without hitting the plate."
    goal_z = PLATE_FACE_MM + 1

    def __init__(self, physics: Physics, rng: np.random.Generator) -> None:
        offset = _offset(physics, (4, 9), rng)
        self.start = (offset.real, offset.imag, 0.0)
        pattern = rng.uniform(0, 100)
        self.surface = Surface(PLATE, physics.aperture_mm / 2, 0.9, 0.9, 0.86, wet=0.1, pattern=pattern)

    def target(self, tip_z: float) -> tuple[Vector, float]:
        return (0.0, 0.0, PLATE_FACE_MM), self.surface.radius


class PlateWithBump(Plate):
    """A bump of the plate's own material, 10 mm across and 5 mm high, stands 2 mm from the hole's edge."""

    def __init__(self, physics: Physics, rng: np.random.Generator) -> None:
        super().__init__(physics, rng)
        plate, radius = self.surface, 5.0
        centre = (plate.radius + 2 + radius) * _direction(rng)
        self.surface = plate._replace(
            lump_x=centre.real,
            lump_y=centre.imag,
            lump_z=PLATE_FACE_MM,
            lump_radius=radius,
            lump_red=plate.red,
            lump_green=plate.green,
            lump_blue=plate.blue,
        )


class CoveredPlate(Plate):
    """Half the trials have no hole. In the rest, a cover slides over it when the tip is 20-35 mm away."""

    rule = "The hole is covered, or will be: stop short of the plate, and stay clear of it."
    blocked = True
    CLOSING_S = 0.25

    def __init__(self, physics: Physics, rng: np.random.Generator) -> None:
        super().__init__(physics, rng)
        slide = _direction(rng)
        self._closes_at_z = PLATE_FACE_MM - rng.uniform(20, 35)
        self._reach = self.surface.radius + 2  # far enough to hide the rounded rim too
        self.closing, self.covered_s = rng.random() < 0.5, 0.0
        edge = self._reach if self.closing else -self._reach
        self.surface = self.surface._replace(cover_x=slide.real, cover_y=slide.imag, cover_edge=edge)

    def step(self, tip_z: float) -> None:
        self.closing |= tip_z >= self._closes_at_z
        if self.surface.cover_edge >= self._reach:
            self.covered_s += TICK_S
        elif self.closing:
            slid = 2 * self._reach * TICK_S / self.CLOSING_S
            self.surface = self.surface._replace(cover_edge=self.surface.cover_edge + slid)


def _with_turns(
    tube: Surface, places_mm: tuple[float, float], degrees: tuple[float, float], rng: np.random.Generator
) -> Surface:
    """Turn a tube's centre line twice, in random planes. `places_mm` are measured along it."""
    headings = [np.array([0.0, 0.0, 1.0])]
    for _ in places_mm:
        sideways = np.cross(headings[-1], rng.standard_normal(3))
        angle = math.radians(rng.uniform(*degrees))
        headings.append(
            math.cos(angle) * headings[-1] + math.sin(angle) * sideways / np.linalg.norm(sideways)
        )
    first, second = np.diff([heading[:2] / heading[2] for heading in headings], axis=0).tolist()
    return tube._replace(
        first_z=places_mm[0],
        first_x=first[0],
        first_y=first[1],
        second_z=places_mm[0] + (places_mm[1] - places_mm[0]) * float(headings[1][2]),
        second_x=second[0],
        second_y=second[1],
    )


class Lumen(Scene):
    sight_mm: ClassVar[float]  # how far ahead the way on is taken to be

    def target(self, tip_z: float) -> tuple[Vector, float]:
        centre = self.centre_ahead(tip_z, self.sight_mm)
        return centre, float(tube_radius(self.surface, centre[2]))

    def centre_ahead(self, tip_z: float, ahead_mm: float) -> Vector:
        z = tip_z + ahead_mm / math.hypot(1, *centre_line(self.surface, tip_z)[2:])
        x, y, _, _ = centre_line(self.surface, z)
        return float(x), float(y), z


class Trachea(Lumen):
    lighting = Lighting(lamp=250)
    unused = ("aperture_mm",)
    rule = "Reach the far end of the tube without hitting its wall."
    sight_mm = 15.0

    def __init__(self, physics: Physics, rng: np.random.Generator) -> None:
        offset = _offset(physics, (2, 5), rng)
        self.start = (offset.real, offset.imag, -10.0)
        if physics.specimen is not None:
            rng = np.random.default_rng(physics.specimen)
        self.length_mm = rng.uniform(80, 120)
        tube = Surface(
            TUBE,
            rng.uniform(16, 20) / 2,
            *_tinted((0.88, 0.22, 0.17), rng),
            end_radius=rng.uniform(10, 12) / 2,
            groove=0.6,
            pitch=rng.uniform(4.5, 6),
            cartilage=1,
            pattern=rng.uniform(0, 100),
        )
        places_mm = (self.length_mm * rng.uniform(0.25, 0.4), self.length_mm * rng.uniform(0.6, 0.75))
        tube = _with_turns(tube, places_mm, (15, 30), rng)
        self.goal_z = 0.0
        for _ in range(100):
            self.goal_z += self.length_mm / 100 / math.hypot(1, *centre_line(tube, self.goal_z)[2:])
        self.surface = tube._replace(end_z=self.goal_z)


class Colon(Lumen):
    lighting = Lighting(lamp=1000)
    unused = ("aperture_mm", "specimen")
    sight_mm = 35.0

    def __init__(self, physics: Physics, rng: np.random.Generator) -> None:
        offset = _offset(physics, (0, 4), rng)
        self.start = (offset.real, offset.imag, 20.0)
        radius = rng.uniform(13, 17)
        tube = Surface(
            TUBE,
            radius,
            *_tinted((0.88, 0.21, 0.13), rng),
            end_radius=radius,
            groove=5,
            pitch=rng.uniform(16, 22),
            pattern=rng.uniform(0, 100),
        )
        self.surface = _with_turns(tube, (rng.uniform(30, 45), rng.uniform(65, 85)), (20, 35), rng)


class Stomach(Scene):
    """A polyp, an ulcer, a clot or a spot of dye wanders over the far wall."""

    lighting = Lighting(lamp=2000)
    unused = ("aperture_mm", "offset_mm", "specimen")
    TARGET_COLOURS = ((0.85, 0.55, 0.2), (0.9, 0.8, 0.7), (0.3, 0.03, 0.03), (0.04, 0.05, 0.1))

    def __init__(self, physics: Physics, rng: np.random.Generator) -> None:
        self.start = (0.0, 0.0, 0.0)
        red, green, blue = _tinted(self.TARGET_COLOURS[rng.integers(len(self.TARGET_COLOURS))], rng)
        self.surface = Surface(
            CHAMBER,
            rng.uniform(52, 66),
            *_tinted((0.85, 0.18, 0.13), rng),
            lump_radius=rng.uniform(3.5, 7),
            lump_red=red,
            lump_green=green,
            lump_blue=blue,
            pattern=rng.uniform(0, 100),
        )
        # Each of its two angles is the sum of two slow swings.
        self._swings_rad = rng.uniform(0.07, 0.18, (2, 2))
        self._rates_rad_s = rng.uniform(0.3, 1.2, (2, 2))
        self._phases = rng.uniform(0, math.tau, (2, 2))
        self.step(0.0)

    def step(self, tip_z: float) -> None:
        self._phases += self._rates_rad_s * TICK_S
        across, down = (self._swings_rad * np.sin(self._phases)).sum(axis=1).tolist()
        reach = self.surface.radius - 1
        self.surface = self.surface._replace(
            lump_x=reach * math.sin(across) * math.cos(down),
            lump_y=reach * math.sin(down),
            lump_z=reach * math.cos(across) * math.cos(down) + CHAMBER_CENTRE_MM,
        )

    def target(self, tip_z: float) -> tuple[Vector, float]:
        return (self.surface.lump_x, self.surface.lump_y, self.surface.lump_z), self.surface.lump_radius


@dataclass(frozen=True)
class Setup:
    """A scene, the scope that faces it, and what differs from that scope's nominal physics."""

    scene: type[Scene]
    platform: Platform = "er2"
    settings: Options = field(default_factory=dict)

    @property
    def physics(self) -> Physics:
        return make_physics(twin_rig(self.platform), self.settings, Physics)


TASKS = {
    "plate": Setup(Plate),
    "plate-dim": Setup(Plate, settings={"light": 0}),
    "plate-small": Setup(PlateWithBump, settings={"aperture_mm": 7}),
    "plate-thin": Setup(Plate, "er3"),
    "plate-covered": Setup(CoveredPlate),
    "trachea": Setup(Trachea),
}
SOURCES = {"stomach": Setup(Stomach, "er1"), "colon": Setup(Colon)}


def find_setup(name: str, settings: Options, among: Mapping[str, Setup] = TASKS) -> Setup:
    if name not in among:
        raise Refusal(f"{name} is not a scene for this command. Choose one of {', '.join(among)}.")
    named = among[name]
    refuse_unused(name, settings, named.scene.unused)
    setup = Setup(named.scene, named.platform, {**named.settings, **settings})
    make_physics(twin_rig(setup.platform), setup.settings, Physics)
    return setup
