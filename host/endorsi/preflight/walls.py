"""Views that show a wall and no way on: painted ones, and ones cut from a lab's own frames."""

from collections.abc import Iterator
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from endorsi.evidence.video import Image
from endorsi.picture_motion import GLARE_LEVEL, SIDE, within_mask
from endorsi_core import FRAME_SIDE

Field = NDArray[np.float32]

COLOURS = {
    "pink": (215, 135, 125),
    "red": (190, 70, 60),
    "salmon": (205, 115, 80),
    "pale": (225, 190, 175),
    "crimson": (125, 30, 35),
    "purple": (150, 90, 125),
    "yellow": (205, 170, 95),
    "brown": (130, 90, 55),
    "white": (225, 225, 220),
    "grey": (125, 130, 135),
    "green": (80, 140, 115),
    "blue": (85, 120, 175),
}
# A dead lamp, a lens against a phantom, and a lens against tissue.
BLANK_COLOURS = {"black": (4, 4, 4), "white": (245, 245, 243), "red": (205, 90, 80)}
PAINTED_SIDE = FRAME_SIDE // 2
CROP_SIDES = (40, 32, 25)  # of `SIDE`; the largest that holds only wall is used
EVEN = 0.7  # the darkest part of a crop, as a share of its brightest. A way on is darker than the wall
NOISE_LEVELS = 2.5


def painted_wall(colour: tuple[int, int, int], rng: np.random.Generator) -> Image:
    """Mottled, veined and wet, lit from the scope, and perhaps behind a round or eight-sided mask."""
    y, x = np.mgrid[-1 : 1 : PAINTED_SIDE * 1j, -1 : 1 : PAINTED_SIDE * 1j].astype(np.float32)
    mottle = 1 + rng.uniform(0.02, 0.07) * (_blobs(rng, 6) + 0.6 * _blobs(rng, 20) + 0.3 * _blobs(rng, 70))
    winding = _blobs(rng, int(rng.integers(3, 9))) + 0.15 * _blobs(rng, 25)
    veins = rng.uniform(0.1, 0.55) * np.exp(-((winding / rng.uniform(0.04, 0.1)) ** 2))
    across, down = x - rng.uniform(-0.25, 0.25), y - rng.uniform(-0.25, 0.25)
    off_axis = across**2 + down**2
    light = rng.uniform(0.75, 1.1) / (1 + rng.uniform(0.2, 1.0) * off_axis)
    glare = np.clip(3 * (_blobs(rng, int(rng.integers(12, 45))) - rng.uniform(1.2, 2.2) - 2 * off_axis), 0, 1)
    tissue = np.multiply(colour, rng.uniform(0.9, 1.1, 3)) * (1 - veins[..., None] * (0.4, 1.0, 0.9))
    pixels = tissue * (mottle * light)[..., None] + 255 * glare[..., None]
    masks = (np.ones_like(x, bool), np.hypot(x, y) < rng.uniform(0.95, 1.2), np.abs(x) + np.abs(y) < 1.5)
    pixels *= masks[rng.integers(len(masks))][..., None]
    return _enlarged(pixels.clip(0, 255).astype(np.uint8))


def blank_wall(colour: tuple[int, int, int]) -> Image:
    return np.full((FRAME_SIDE, FRAME_SIDE, 3), colour, np.uint8)


def wall_crop(frame: Image, rng: np.random.Generator) -> Image | None:
    """A near, evenly lit part of `frame`, enlarged behind the frame's own mask. None if it has none."""
    level = np.asarray(cv2.resize(frame, (SIDE, SIDE), interpolation=cv2.INTER_AREA)).max(axis=2)
    inside = within_mask(level)
    # Closing fills in vessels, and opening takes out glints. A way on is wider than either.
    thin = np.ones((3, 3), np.uint8)
    shade = cv2.morphologyEx(cv2.morphologyEx(level, cv2.MORPH_CLOSE, thin), cv2.MORPH_OPEN, thin)
    near = np.median(shade[inside]) if inside.any() else np.inf
    for side in CROP_SIDES:
        window = np.ones((side + 4, side + 4), np.uint8)  # so that no sliver of a rim shows either
        darkest = cv2.erode(shade * inside, window, borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
        mean = cv2.blur(shade, (side, side))
        wall = (darkest >= EVEN * cv2.dilate(shade, window)) & (mean >= near) & (mean < GLARE_LEVEL)
        if wall.any():
            top, left = (rng.choice(np.argwhere(wall)) - side // 2) * FRAME_SIDE // SIDE
            span = side * FRAME_SIDE // SIDE
            crop = _enlarged(frame[top : top + span, left : left + span])
            return np.where(_enlarged(255 * inside.astype(np.uint8))[..., None] > 127, crop, np.uint8(0))
    return None


def filmed(wall: Image, count: int) -> Iterator[Image]:
    """As a live camera shows it: with other noise in each frame."""
    for number in range(count):
        top = number * 37 % FRAME_SIDE
        yield np.asarray(cv2.add(wall, _noise()[top : top + FRAME_SIDE], dtype=cv2.CV_8U), np.uint8)


@cache
def _noise() -> NDArray[np.int8]:
    draws = np.random.default_rng(0).normal(0, NOISE_LEVELS, (2 * FRAME_SIDE, FRAME_SIDE, 3))
    return draws.round().astype(np.int8)


def _blobs(rng: np.random.Generator, across: int) -> Field:
    """Smooth noise of about unit spread, with `across` features to a side."""
    coarse = rng.standard_normal((across, across), np.float32)
    return np.asarray(cv2.resize(coarse, (PAINTED_SIDE,) * 2, interpolation=cv2.INTER_CUBIC), np.float32)


def _enlarged(pixels: Image) -> Image:
    return np.asarray(cv2.resize(pixels, (FRAME_SIDE, FRAME_SIDE), interpolation=cv2.INTER_CUBIC), np.uint8)
