"""Where a shaft that no wall guides is heading, and by how much its tip will miss an opening.

Such a shaft slides along its own axis, which a bent tip sees off centre, so to centre an opening is not to aim
at it. The opening is seen at `axis + size * miss`, with the miss in its own radii. Bending moves both terms, by
gains that differ with the lens, the section and the day, and an approach changes only the size. A Kalman
filter tells them apart.

The estimate is four pairs: the axis, the miss, and the two gains. A gain is a complex number, so that it can
turn a motion as well as scale it.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

BEND_DEG = 50.0  # the unit of bending
# For a unit of bending, with a lens of 100 degrees, a section of 30 mm and an opening of 11 mm.
AXIS_GAIN, MISS_GAIN = 1.0, 2.4
AXIS_SD, MISS_SD, AXIS_GAIN_SD, MISS_GAIN_SD, GAINS_ALIKE = 0.15, 3.0, 0.25, 0.9, 0.4
# Variances of the axis: for a unit of bending, from slack, and for a millimetre of feed, from sag.
SLACK, SAG = 0.01, 3e-5
# The eye's error, which grows as an opening outgrows the view, and how long one error lasts.
FAR_SD, NEAR_SD, ERROR_LASTS_S = 0.03, 0.3, 0.4
DELAY_SD_S = 0.08
# A far opening is held within so many half-sides of the centre, whatever the axis, or it would be lost.
IN_VIEW = 0.55
# The body trails inside a bent tip, so the tip goes past the middle by this share of the axis.
TRAILING = 0.35
HEADING_SIZES = (8, 64)

_SAME, _CROSSWISE = torch.eye(2), torch.tensor([[0.0, 1.0], [-1.0, 0.0]])


def _pairs(*entries: tuple[int, int, float], each: Tensor = _SAME) -> Tensor:
    """An 8 x 8 matrix, from (row, column, value) among the four pairs."""
    matrix = torch.zeros(4, 4)
    for row, column, value in entries:
        matrix[row, column] = value
    return torch.kron(matrix, each)


_REACH = MISS_GAIN / AXIS_GAIN
_BOTH = GAINS_ALIKE * AXIS_GAIN_SD * MISS_GAIN_SD
_FIRST_GUESS = torch.tensor([0, 0, 0, 0, AXIS_GAIN, 0, MISS_GAIN, 0])
_FIRST_DOUBT = _pairs(
    (0, 0, AXIS_SD**2), (1, 1, MISS_SD**2), (2, 2, AXIS_GAIN_SD**2), (3, 3, MISS_GAIN_SD**2),
    (2, 3, _BOTH), (3, 2, _BOTH),
)  # fmt: skip
_STRAY_BEND = _pairs((0, 0, 1), (0, 1, _REACH), (1, 0, _REACH), (1, 1, _REACH**2))
# What bending up, bending left and rolling each add. A roll swings a bent tip round the shaft.
_EFFECTS = torch.stack(
    [
        _pairs((0, 2, -1), (1, 3, -1)) / BEND_DEG,
        _pairs((0, 2, 1), (1, 3, 1), each=_CROSSWISE) / BEND_DEG,
        _pairs((1, 1, 1), (1, 0, -_REACH), each=_CROSSWISE) * math.radians(1),
    ]
).flatten(1)
_ALL = torch.eye(8)


class Heading(NamedTuple):
    estimate: Tensor  # [8]
    doubt: Tensor  # [64]: its covariance

    def kept(self, share: Tensor) -> "Heading":
        """With a `share` of zero, it is what is known before any opening is seen."""
        first = (_FIRST_GUESS, _FIRST_DOUBT.flatten())
        return Heading(*(start + share * (now - start) for start, now in zip(first, self, strict=True)))

    def updated(self, moved: Tensor, aim: Tensor, size: Tensor, trust: Tensor, passed_s: Tensor) -> "Heading":
        """`moved` is by role, with the bending and roll as the picture should show them."""
        bent = moved[1:3].abs().sum() / BEND_DEG + moved[3].abs() / 360
        step = _ALL + (moved[None, 1:] @ _EFFECTS).reshape(8, 8)
        estimate = step @ self.estimate
        doubt = step @ self.doubt.reshape(8, 8) @ step.T + (SLACK * bent + SAG * moved[0].abs()) * _STRAY_BEND

        sight = _ALL[:2] + size * _ALL[2:4]
        blur = DELAY_SD_S * (AXIS_GAIN + MISS_GAIN * size) * bent / (passed_s + 1e-3)
        noise = ((FAR_SD + NEAR_SD * size**4) ** 2 + blur**2) * ERROR_LASTS_S / (trust * passed_s + 1e-6)
        shared = doubt @ sight.T
        gain = shared / ((sight.T * shared).sum() / 2 + noise)
        return Heading(estimate + gain @ (aim - sight @ estimate), (doubt - gain @ shared.T).flatten())

    def error_deg(self, size: Tensor) -> Tensor:
        """The bending that is wanting, in the picture's axes. From afar it is part of that, as the miss is
        less sure and there is time."""
        axis, miss = self.estimate[:2], self.estimate[2:4]
        beyond = (1 - (IN_VIEW + size / 3) / (axis.square().sum() + 1e-6).sqrt()).relu()
        error = size * (miss - TRAILING * axis) + beyond * axis
        return error * (BEND_DEG / (AXIS_GAIN + MISS_GAIN * size))
