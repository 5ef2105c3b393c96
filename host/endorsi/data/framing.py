"""From a lab's picture to a policy's frame, and what that does to the directions of the commands."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from endorsi.data.raw_episodes import Picture
from endorsi.errors import Refusal
from endorsi.evidence.video import Image, fit_frame
from endorsi.robot.robot import ROLES, Robot

Box = tuple[int, int, int, int]  # left, top, width, height


@dataclass(frozen=True)
class ScopePicture:
    """Where the scope's picture was found in pictures of one size."""

    shape: tuple[int, ...]
    crop: Box
    mask: Image | None = field(default=None, compare=False)  # of the frame: 0 where it shows something else


@dataclass(frozen=True)
class Framing:
    """How a picture becomes a frame. `crop`, `rotation` and `mirror` are as in a rig file."""

    crop: Box | None = None
    rotation: int = 0
    mirror: bool = False
    white: float | None = None  # the value that stands for white, in pictures of more than 8 bits
    bgr: bool = False  # the file has red and blue exchanged
    found: ScopePicture | None = None

    @property
    def is_turned(self) -> bool:
        return bool(self.rotation or self.mirror)

    def colours(self, picture: Picture) -> Image:
        if picture.dtype != np.uint8:
            if self.white is None or not 0 <= picture.min() <= picture.max() <= self.white:
                raise Refusal(
                    f"a picture's values run from {picture.min():g} to {picture.max():g}. "
                    "They must start at 0, and --white must give the value that stands for white."
                )
            picture = (picture * np.float32(255 / self.white) + 0.5).astype(np.uint8)
        return picture[..., ::-1] if self.bgr else picture

    def apply(self, picture: Picture) -> Image:
        found = self.found if self.found and self.found.shape == picture.shape else None
        frame = fit_frame(
            self.colours(picture), found.crop if found else self.crop, self.rotation, self.mirror
        )
        return frame if found is None or found.mask is None else frame * found.mask

    def turn(self) -> NDArray[np.float64]:
        """`motion @ turn`, by role, does to the frame what `motion` did to the lab's picture."""
        up, left, roll = (ROLES.index(role) for role in ("bend_up", "bend_left", "roll"))
        turn = np.eye(len(ROLES))
        for _ in range(self.rotation // 90):
            turn[:, [up, left]] = turn[:, [left, up]] * (1, -1)
        if self.mirror:
            turn[:, [left, roll]] *= -1
        return turn

    def turn_axes(self, robot: Robot) -> NDArray[np.float64]:
        """`turn`, for speeds or positions on a robot's axes."""
        turn = robot.by_axis(robot.by_role(np.eye(len(robot.axes))) @ self.turn())
        if not turn.any(axis=1).all():
            raise Refusal("this robot bends in one plane, so its commands cannot turn by a quarter.")
        return turn
