"""A camera as both renderers take it, and the ray through each point of its frame."""

import math
from typing import NamedTuple

import numpy as np

from endorsi.robot.rig_tables import Lens
from endorsi.twin.jit import f32, inline
from endorsi.twin.optics.lens import spread_of
from endorsi.twin.pose import Pose


class View(NamedTuple):
    """The camera's position and axes in the world, and its lens."""

    x: float
    y: float
    z: float
    right_x: float
    right_y: float
    right_z: float
    down_x: float
    down_y: float
    down_z: float
    ahead_x: float
    ahead_y: float
    ahead_z: float
    spread: float  # the `t` of a rig's lens
    distortion: float


def view_from(pose: Pose, lens: Lens) -> View:
    optics = spread_of(lens), lens.distortion
    return View(*np.concatenate([pose.tip, pose.axes.ravel(), optics], dtype=np.float32))


@inline
def ray_through(view: View, u: float, v: float) -> tuple[float, float, float, float]:
    """Its direction in the world, then its cosine to the camera's axis. The frame spans -1 to 1."""
    right, down, ahead = u * view.spread, v * view.spread, f32(1) - view.distortion * (u * u + v * v)
    unit = f32(1) / math.sqrt(right * right + down * down + ahead * ahead)
    return (
        (right * view.right_x + down * view.down_x + ahead * view.ahead_x) * unit,
        (right * view.right_y + down * view.down_y + ahead * view.ahead_y) * unit,
        (right * view.right_z + down * view.down_z + ahead * view.ahead_z) * unit,
        ahead * unit,
    )
