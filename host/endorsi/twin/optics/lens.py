"""A rig's lens, as the twin's cameras use it."""

import math

import numpy as np
from numpy.typing import ArrayLike

from endorsi.robot.rig_tables import Lens
from endorsi.twin.jit import Doubles


def spread_of(lens: Lens) -> float:
    """The `t` of its equation."""
    return (1 - lens.distortion) * math.tan(math.radians(lens.fov_deg) / 2)


def project(lens: Lens, seen: ArrayLike) -> Doubles:
    """Where points in the camera's axes appear. The frame spans -1 to 1, rightwards and downwards."""
    seen = np.asarray(seen, float)
    sideways, ahead = seen[..., :2] / spread_of(lens), seen[..., 2:]
    # The root of the lens equation, in the form that stays finite on the axis.
    square = ahead**2 + 4 * lens.distortion * (sideways**2).sum(axis=-1, keepdims=True)
    return np.asarray(sideways * (2 / np.maximum(ahead + np.sqrt(np.maximum(square, 0)), 1e-9)))
