"""Pictures with what a navigator should see in them, and the changes of view that keep that true.

The targets are points of the picture and no commands, so one change of view is true of every robot: steering
turns a shifted aim into a bend, or into a roll and a bend.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from endorsi_models.navigator.perception import CELLS, MAP_SIDE
from endorsi_models.navigator.route import turned

TARGET_SHAPES = {
    "aims": (2, 2),
    "hints": (2, 2),
    "main": (),
    "open": (),
    "free": (),
    "size": (),
    "room": (2,),
    "depth": (CELLS,),
}


class Views(NamedTuple):
    """NaN is a target that is not known. Those not explained here are as in a `Percept`, but `open` and
    `free` are 0 or 1."""

    pictures: Tensor  # [N, side, side, 3], 0 to 255
    aims: Tensor  # [N, 2, 2]: two ways on, which are the same where there is no fork
    hints: Tensor  # [N, 2, 2]: the hint that asks for each
    main: Tensor  # [N]: the chance that the first of them is the main way, and the second a side branch
    open: Tensor
    free: Tensor
    size: Tensor
    room: Tensor
    depth: Tensor

    @classmethod
    def of(cls, pictures: Tensor, **known: Tensor | float) -> "Views":
        targets = (
            torch.as_tensor(known.get(name, math.nan)).float().expand(len(pictures), *shape)
            for name, shape in TARGET_SHAPES.items()
        )
        return cls(pictures, *targets)

    def take(self, rows: Tensor) -> "Views":
        return Views(*(part[rows] for part in self))

    def drawn(self, rng: np.random.Generator, count: int) -> "Views":
        return self.take(torch.from_numpy(rng.integers(len(self.pictures), size=count)))

    def flipped(self, transpose: bool, vertically: bool, sideways: bool) -> "Views":
        """All in the same one of a square's eight positions."""

        def square(grid: Tensor) -> Tensor:
            grid = grid.transpose(1, 2) if transpose else grid
            return grid.flip([axis for axis, wanted in ((1, vertically), (2, sideways)) if wanted])

        signs = 1 - 2 * torch.tensor([vertically, sideways]).float()
        aims, hints, room = (
            signs * (part.flip(-1) if transpose else part) for part in (self.aims, self.hints, self.room)
        )
        depth = square(self.depth.reshape(-1, MAP_SIDE, MAP_SIDE)).flatten(1)
        return self._replace(pictures=square(self.pictures), aims=aims, hints=hints, room=room, depth=depth)

    def moved(self, degrees: Tensor, zoom: Tensor, shift: Tensor) -> "Views":
        """As `moved_pictures`. Depth is left unknown."""
        return self._replace(
            pictures=moved_pictures(self.pictures, degrees, zoom, shift),
            aims=turned(self.aims, degrees[:, None]) * zoom[:, None, None] + shift[:, None],
            hints=turned(self.hints, degrees[:, None]),
            room=turned(self.room, degrees),
            size=self.size + zoom.log(),
            depth=torch.full_like(self.depth, math.nan),
        )


def joined(parts: Sequence[Views]) -> Views:
    return Views(*(torch.cat(same) for same in zip(*parts, strict=True)))


def moved_pictures(
    pictures: Tensor, degrees: Tensor, zoom: Tensor | None = None, shift: Tensor | None = None
) -> Tensor:
    """Each turned clockwise, then enlarged, then shifted by (up, left)."""
    cos, sin = torch.deg2rad(degrees).cos(), torch.deg2rad(degrees).sin()
    back = torch.stack([cos, sin, -sin, cos], 1).reshape(-1, 2, 2)
    back = back if zoom is None else back / zoom[:, None, None]
    offset = torch.zeros(len(back), 2, 1) if shift is None else back @ shift.flip(1)[..., None]
    planes = pictures.permute(0, 3, 1, 2).float()
    grid = functional.affine_grid(torch.cat([back, offset], 2), list(planes.shape), align_corners=False)
    return functional.grid_sample(planes, grid, padding_mode="border", align_corners=False).permute(
        0, 2, 3, 1
    )
