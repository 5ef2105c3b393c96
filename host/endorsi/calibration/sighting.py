"""The scope's pose, from the picture of a dark, round opening of known size."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from endorsi.evidence.video import Image, resize
from endorsi.picture_motion import Floats
from endorsi.robot.rigs import Rig
from endorsi_core import FRAME_SIDE

# Millimetres forward, radians up, radians left. Only differences mean anything.
Pose = NDArray[np.float64]

DARK_SHARE = 0.65  # of the surrounding brightness
MIN_AREA_PX = 80
SHADING_SIDE = 50
SHADING_KERNEL = np.ones((19, 19), np.uint8)  # so an opening may span over a third of the picture
AROUND = np.linspace(0, math.tau, 64, endpoint=False)
SPOKES = np.stack([np.cos(AROUND), np.sin(AROUND)], axis=1)
SPOKE_STEP_PX = 0.125
MOUTH_SHARE = 0.8  # of the way from the opening's darkness to the brightness around it


class Sighter:
    def __init__(self, rig: Rig, diameter_mm: float) -> None:
        self._geometry, self._lens, self._diameter_mm = rig.geometry, rig.lens, diameter_mm

    def pose(self, pixels: Image) -> Pose | None:
        """None unless exactly one opening is wholly in view."""
        grey = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)
        opening = _find_opening(grey)
        if opening is None:
            return None
        rays = self._rays(_mouth(grey, *opening))
        towards = rays.mean(axis=0)
        towards /= np.linalg.norm(towards)
        range_mm = self._diameter_mm / 2 / math.tan(np.arccos(rays @ towards).mean())
        # A section of constant curvature swings its tip as if about a pivot halfway along it.
        pivot_mm = self._geometry.section_mm / 2
        right, down, ahead = towards * range_mm + (0, 0, pivot_mm)
        return np.array([-math.hypot(right, down, ahead), math.atan2(down, ahead), math.atan2(right, ahead)])

    def _rays(self, points_px: Floats) -> Floats:
        distortion = self._lens.distortion
        spread = (1 - distortion) * math.tan(math.radians(self._lens.fov_deg) / 2)
        across = (2 * points_px + 1) / FRAME_SIDE - 1
        rays = np.column_stack([across * spread, 1 - distortion * (across**2).sum(axis=1)])
        return np.asarray(rays / np.linalg.norm(rays, axis=1, keepdims=True))


def _mouth(grey: Image, centre_px: Sequence[float], radius_px: float) -> Floats:
    """Points on the opening's near edge, to a fraction of a pixel.

    A hole shows its wall as a grey crescent, which widens and brightens as the lamp nears. A threshold near
    that grey slides from the near edge to the far one, and hides part of the advance. So the edge is taken
    outside the wall, and moved back by the blur that shows where the wall is out of sight.
    """
    along_px = np.arange(SPOKE_STEP_PX / 2, 1.25 * radius_px + 5, SPOKE_STEP_PX)
    places = (centre_px + along_px[:, None, None] * SPOKES).astype(np.float32)
    x, y = np.moveaxis(places, 2, 0)
    levels = cv2.remap(grey.astype(np.float32), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    dark = np.median(levels[along_px < radius_px / 2])
    lit = np.median(levels[along_px > along_px[-1] - 3], axis=0)
    halfway_px, outer_px = (
        SPOKE_STEP_PX * (levels < dark + share * (lit - dark)).sum(axis=0) for share in (0.5, MOUTH_SHARE)
    )
    blur_px = np.quantile(outer_px - halfway_px, 0.2)
    return np.asarray(centre_px + (outer_px - blur_px)[:, None] * SPOKES)


def _find_opening(grey: Image) -> tuple[Sequence[float], float] | None:
    """Its rough centre and radius, in pixels."""
    grey = np.asarray(cv2.blur(grey, (3, 3)), np.uint8)
    # Closing fills the opening in, and leaves the lamp's fall-off.
    shading = cv2.morphologyEx(resize(grey, SHADING_SIDE), cv2.MORPH_CLOSE, SHADING_KERNEL)
    dark = grey < DARK_SHARE * cv2.resize(shading, (FRAME_SIDE, FRAME_SIDE))
    outlines, _ = cv2.findContours(dark.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    round_ones = sorted((line for line in outlines if _is_opening(line, dark)), key=cv2.contourArea)
    if not round_ones:
        return None
    *others, largest = round_ones
    if others and cv2.contourArea(others[-1]) > cv2.contourArea(largest) / 2:
        return None
    return cv2.minEnclosingCircle(largest)


def _is_opening(outline: cv2.typing.MatLike, dark: NDArray[np.bool_]) -> bool:
    area = cv2.contourArea(outline)
    if area < MIN_AREA_PX or outline.min() == 0 or outline.max() == FRAME_SIDE - 1:
        return False
    (x, y), radius = cv2.minEnclosingCircle(outline)
    return area > 0.65 * math.pi * radius**2 and bool(dark[round(y), round(x)])
