"""One rendered view of the twin, with what is true of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch

from endorsi.evidence.video import Image
from endorsi.training.views import TARGET_SHAPES, Views
from endorsi.twin.anatomy import Anatomy
from endorsi.twin.jit import Doubles, Floats
from endorsi.twin.optics.endoscope import Endoscope
from endorsi.twin.pose import Pose, across, unit
from endorsi_models.navigator.perception import MAP_SIDE

# In half-sides from the centre: a way on within the first is in view, and one beyond the second is not.
IN_VIEW, OUT_OF_VIEW = 0.85, 1.2
# A way that is out of view is marked at the edge, on its side, as far as this.
EDGE, HINTED_AT = 0.9, 2.0


@dataclass
class Shot:
    """A row of `Views`."""

    picture: Image
    aims: Doubles
    hints: Doubles
    open: float
    depth: Floats
    main: float = 0.5
    free: float = 0.0
    size: float = math.nan
    room: tuple[float, float] = (0.0, 0.0)


def glancing(rng: np.random.Generator, tip: Doubles, towards: Doubles, down: Doubles, sd_deg: float) -> Pose:
    """A pose that looks about that way, but never backwards."""
    off_rad = min(math.radians(sd_deg) * rng.rayleigh(), math.radians(100))
    sideways = across(unit(towards), rng.standard_normal(3))
    ahead = math.cos(off_rad) * unit(towards) + math.sin(off_rad) * sideways
    down = across(ahead, down)
    return Pose(tip, np.array([np.cross(down, ahead), down, ahead])).rolled(rng.normal(0, 0.08))


def shoot(camera: Endoscope, anatomy: Anatomy, pose: Pose, ways: Doubles, hints: Doubles) -> Shot:
    """The view from `pose`. `ways` are two points of the world to aim at."""
    picture, depth_mm = camera.capture(anatomy, pose, cut=True)
    aims = -camera.project((ways - pose.tip) @ pose.axes.T)[:, ::-1]
    reach = np.linalg.norm(aims, axis=1, keepdims=True) + 1e-9
    aims *= np.minimum(EDGE / reach, 1) if reach.min() < HINTED_AT else math.nan
    depth = cv2.resize(np.log(depth_mm.clip(0.5, 200)), (MAP_SIDE, MAP_SIDE), interpolation=cv2.INTER_AREA)
    is_open = 1.0 if reach.min() < IN_VIEW else 0.0 if reach.min() > OUT_OF_VIEW else math.nan
    return Shot(picture, aims, hints, is_open, np.asarray(depth - depth.mean(), np.float32).ravel())


def as_views(shots: Sequence[Shot]) -> Views:
    known = {
        name: torch.from_numpy(np.array([getattr(shot, name) for shot in shots])) for name in TARGET_SHAPES
    }
    return Views.of(torch.from_numpy(np.stack([shot.picture for shot in shots])), **known)
