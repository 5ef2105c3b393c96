"""The camera at the scope's tip: its lens, its lamp and its sensor."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from endorsi.evidence.video import Image
from endorsi.robot.rig_tables import Lens
from endorsi.twin.jit import Vector, f32, narrowed
from endorsi.twin.optics.lens import project
from endorsi.twin.optics.picture import Noise, render
from endorsi.twin.optics.surfaces import PLATE, Surface
from endorsi.twin.optics.view import view_from
from endorsi.twin.pose import Pose
from endorsi.twin.settings import Physics
from endorsi_core import FRAME_SIDE

NOISE_SD_LEVELS = 2.0
FRAME_VALUES = FRAME_SIDE * FRAME_SIDE * 3
# The width of a cell in pixels, and the contrast in levels above which each of its pixels gets a ray.
SMOOTH_SAMPLING = (4, 5.0)
TEXTURED_SAMPLING = (2, 14.0)


@dataclass(frozen=True)
class Lighting:
    lamp: float  # its brightness at 1 mm, were it a point
    room: float = 0.0


@cache
def _noise_bank() -> Noise:
    """A frame's noise is a window of this bank: fresh draws would cost several times the picture."""
    draws = np.random.default_rng(0).standard_normal(2 * FRAME_VALUES, np.float32)
    return np.asarray(np.rint(draws * NOISE_SD_LEVELS), np.int8)


class TipCamera:
    def __init__(self, physics: Physics, lighting: Lighting, rng: np.random.Generator) -> None:
        self._lens = Lens(fov_deg=physics.fov_deg)
        self._light = f32(lighting.lamp * physics.light), f32(lighting.room)
        self._rng = rng

    def capture(self, surface: Surface, pose: Pose) -> Image:
        cell, tolerance = SMOOTH_SAMPLING if surface.kind == PLATE else TEXTURED_SAMPLING
        noise = _noise_bank()[self._rng.integers(FRAME_VALUES) :][:FRAME_VALUES]
        pixels = np.empty((FRAME_SIDE, FRAME_SIDE, 3), np.uint8)
        render(
            narrowed(surface),
            view_from(pose, self._lens),
            self._light,
            cell,
            tolerance,
            noise.reshape(FRAME_SIDE, -1),
            pixels.reshape(FRAME_SIDE, -1),
        )
        return pixels

    def project(self, seen: Vector) -> tuple[float, float]:
        right, down = project(self._lens, seen).tolist()
        return right, down

    def sees(self, seen: Vector, radius_mm: float) -> bool:
        """Whether any part of a disc that faces the camera is in the frame."""
        off_axis = math.hypot(seen[0], seen[1])
        if off_axis <= radius_mm:
            return seen[2] > -radius_mm
        nearest = 1 - radius_mm / off_axis
        return max(map(abs, self.project((seen[0] * nearest, seen[1] * nearest, seen[2])))) <= 1
