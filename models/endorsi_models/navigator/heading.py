"""Where a shaft that no wall guides is heading, and by how much its tip will miss an opening.

Such a shaft slides along its own axis, which a bent tip sees off centre, so to centre an opening is not to
aim at it. The opening is seen at `axis + size * miss`, with the miss in its own radii. Bending moves both
terms, while an approach changes only the size, so a Kalman filter can tell them apart.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from endorsi_models.navigator.route import turned

# For a lens of 100 degrees, a section of 30 mm and an opening of 11 mm: the bending that moves the axis by a
# half-side, and the radii by which it moves the tip. Feedback makes up for a rig that differs.
BEND_DEG, REACH = 50.0, 2.4
AXIS_SD, MISS_SD = 0.12, 5.0
# Variances of the axis: for each half-side of bending, from slack, and for each millimetre, from sag.
SLACK, SAG = 0.022, 3e-5
# The eye's error, which grows as an opening outgrows the view, and how long one error lasts.
FAR_SD, NEAR_SD, ERROR_LASTS_S = 0.06, 0.045, 0.4
# The eye also puts such an opening nearer to the centre than it is. This undoes half of that, since undoing
# all of it would magnify the error too.
NEAR_PULL = 0.3
# The opening is held off centre by at most this share of its size. Any more would bend too far while the miss
# is still unsure, and taking a bend back goes through all the slack.
MOST_LEAD = 0.28
# The body trails inside a bent tip, so the tip goes past the middle by this share of the axis.
TRAILING = 0.15
HEADING_SIZES = (4, 4)

_FIRST_DOUBT = torch.tensor([AXIS_SD**2, 0, 0, MISS_SD**2])
_BENT = torch.tensor([[1.0], [REACH]])


class Heading(NamedTuple):
    estimate: Tensor  # the axis and the miss, each as (up, left)
    doubt: Tensor  # their 2 x 2 covariance, which is the same in every direction

    def kept(self, share: Tensor) -> "Heading":
        """With a `share` of zero, it is what is known before any opening is seen."""
        return Heading(share * self.estimate, _FIRST_DOUBT + share * (self.doubt - _FIRST_DOUBT))

    def moved(self, feed_mm: Tensor, bend_deg: Tensor, roll_deg: Tensor) -> "Heading":
        """The bending and the roll are as the picture should show them."""
        axis, miss = self.estimate.reshape(2, 2) - _BENT * bend_deg / BEND_DEG
        # A roll swings a bent tip round the shaft.
        miss = turned(miss - REACH * axis, roll_deg) + REACH * axis
        stray = SLACK * (bend_deg.abs().sum() / BEND_DEG + roll_deg.abs() / 360) + SAG * feed_mm.abs()
        return Heading(torch.cat([axis, miss]), self.doubt + stray * (_BENT @ _BENT.T).flatten())

    def seeing(self, aim: Tensor, size: Tensor, for_s: Tensor) -> "Heading":
        estimate, doubt = self.estimate.reshape(2, 2), self.doubt.reshape(2, 2)
        sight = torch.cat([torch.ones(1), size])[None] / (1 + NEAR_PULL * size**4)
        noise = (FAR_SD + NEAR_SD * size**4) ** 2 * ERROR_LASTS_S / (for_s + 1e-6)
        shared = doubt @ sight.T
        gain = shared / (sight @ shared + noise)
        estimate = estimate + gain @ (aim - sight @ estimate)
        return Heading(estimate.flatten(), (doubt - gain @ shared.T).flatten())

    def error_deg(self, size: Tensor) -> Tensor:
        """The bending that is wanting, in the picture's axes."""
        axis, miss = self.estimate.reshape(2, 2)
        too_far = (1 - MOST_LEAD * size / (axis.square().sum() + 1e-6).sqrt()).relu()
        error: Tensor = size * (miss - TRAILING * axis) + too_far * axis
        return error * BEND_DEG / (1 + REACH * size)
