"""The scope and its lens as hindsight models them.

The world's z runs along the shaft, from where the straight tip starts. Anything sideways is a complex
number, rightwards + i downwards. Every function broadcasts, so one call serves many trials and guesses.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from endorsi.evidence.video import Image

Reals = NDArray[np.floating[Any]]
Sideways = NDArray[np.complexfloating[Any, Any]]


@dataclass(frozen=True)
class Rays:
    sideways: Sideways
    ahead: Reals


def pixel_grid(side: int) -> Sideways:
    """The centre of each pixel, from -1 to 1 across the frame."""
    down, across = (np.indices((side, side)) + 0.5) * 2 / side - 1
    return np.asarray(across + 1j * down)


def sample(
    pictures: Sequence[Image], across: Reals, down: Reals, border: int = cv2.BORDER_REPLICATE
) -> Image:
    """Each square picture's colours at its own row of points, which run from -1 to 1 across it."""
    half, side = len(pictures[0]) / 2, math.isqrt(across[0].size)
    x, y = (
        ((np.asarray(values, np.float32).clip(-2, 2) + 1) * half - 0.5).reshape(-1, side, side)
        for values in (across, down)
    )
    colours = np.empty((*x.shape, 3), np.uint8)
    for row, picture in enumerate(pictures):
        cv2.remap(picture, x[row], y[row], cv2.INTER_LINEAR, colours[row], border)
    return colours.reshape(*across.shape, 3)


def spread(fov_rad: Reals, distortion: Reals) -> Reals:
    """The `t` of a rig's `Lens`."""
    return (1 - distortion) * np.tan(fov_rad / 2)


def rays_through(points: Sideways, lens_spread: Reals, distortion: Reals) -> Rays:
    """Unit rays in the camera's axes, through points that run from -1 to 1 across the frame."""
    squared = points.real**2 + points.imag**2
    ahead = 1 - distortion * squared
    length = np.sqrt(squared * lens_spread**2 + ahead**2)
    return Rays(points * (lens_spread / length), ahead / length)


def magnification(
    sideways_squared: Reals, ahead: Reals, lens_spread: Reals | float, distortion: Reals | float
) -> Reals:
    """A ray of any length appears at its sideways part times this: the inverse of `rays_through`."""
    root = np.sqrt(np.maximum(ahead**2 + (4 * distortion / lens_spread**2) * sideways_squared, 0))
    return np.asarray((2 / lens_spread) / np.maximum(ahead + root, 1e-3))


def to_world(rays: Rays, bend: Sideways, roll: Reals) -> Rays:
    """Rays of a camera that is rolled about its own axis, at the tip of a bent section."""
    return _bent(Rays(rays.sideways * np.exp(1j * roll), rays.ahead), bend)


def to_camera(rays: Rays, bend: Sideways, roll: Reals) -> Rays:
    straightened = _bent(rays, -bend)
    return Rays(straightened.sideways * np.exp(-1j * roll), straightened.ahead)


def _bent(rays: Rays, bend: Sideways) -> Rays:
    angle = np.abs(bend) + 1e-9
    towards, sin, cos = bend / angle, np.sin(angle), np.cos(angle)
    along = (rays.sideways * towards.conj()).real
    return Rays(
        rays.sideways + towards * (rays.ahead * sin - along * (1 - cos)), rays.ahead * cos - along * sin
    )


def camera_axes(bend: Sideways, roll: Reals) -> NDArray[np.float32]:
    """[..., 3, 3]: the same turn as `to_world`, as matrices whose columns are right, down and ahead."""
    axes = to_world(Rays(np.array([1, 1j, 0]), np.array([0.0, 0.0, 1.0])), bend[..., None], roll[..., None])
    return np.stack([axes.sideways.real, axes.sideways.imag, axes.ahead], axis=-2).astype(np.float32)


def tip_offset(bend: Sideways, section_mm: Reals) -> tuple[Sideways, Reals]:
    """How far constant curvature moves the tip sideways, and how far it draws it back."""
    angle = np.abs(bend)
    sideways_mm = np.asarray(bend * section_mm / 2 * np.sinc(angle / (2 * np.pi)) ** 2, np.complex128)
    return sideways_mm, section_mm * (1 - np.sinc(angle / np.pi))


def after_backlash(travel: Reals, rates: Reals, slack: Reals) -> Reals:
    """What follows motors that have run `travel`, [time, ...], through play of `slack` to either side."""
    followed = np.zeros((len(travel), *rates.shape))
    slack = slack + np.zeros_like(rates)  # broadcast once, and not at every step
    for step in range(1, len(followed)):
        motors = travel[step] * rates
        np.minimum(np.maximum(followed[step - 1], motors - slack), motors + slack, out=followed[step])
    return followed
