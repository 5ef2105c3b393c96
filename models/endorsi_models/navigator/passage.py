"""Passing through an opening in free air, as in a panel.

The opening outgrows the view before the tip is through, so the last stretch is blind.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from endorsi_models.navigator.heading import HEADING_SIZES, Heading
from endorsi_models.navigator.perception import Percept
from endorsi_models.navigator.route import turned
from endorsi_models.navigator.steering import Steering

# After an opening has been watched for so long, the scope may enter it: at the larger of these sizes, or
# when the eye loses it beyond the smaller. It then holds its bend, and goes on blind.
WATCHED_S, NEAR_SIZE, ENTERING_SIZE, ENTERING_DEG = 1.5, 0.6, 1.9, 12.0
THROUGH_MM_S = 5.0
PASSAGE_SIZES = (1, 1, 1, 1, 3, sum(HEADING_SIZES))


class Passage(NamedTuple):
    watched_s: Tensor
    size: Tensor  # the opening's radius in half-sides, or zero in a lumen
    aimed: Tensor  # 1 while it is near, and aimed at
    through_mm: Tensor  # what is left of the blind advance
    held_deg: Tensor  # the bends and the roll with which that began
    heading: Tensor  # a `Heading`

    @property
    def free(self) -> Tensor:
        return (2 * self.watched_s / WATCHED_S).clamp(max=1)


def passing(
    steering: Steering,
    state: Tensor,
    percept: Percept,
    aim: Tensor,
    believed: Tensor,
    passed_s: Tensor,
    moved: Tensor,
    position: Tensor,
) -> tuple[Passage, Tensor]:
    """The next `Passage` after the one in `state`, and the bending that would aim at its opening."""
    last = Passage._make(torch.split(state, list(PASSAGE_SIZES)))
    sure = believed * percept.free.sigmoid()
    watched_s = (last.watched_s + passed_s * (2 * sure - 1)).clamp(0, 2 * WATCHED_S)
    size = sure * percept.size.exp() + (1 - sure) * last.size * last.free
    heading = Heading._make(torch.split(last.heading, list(HEADING_SIZES))).kept((last.watched_s > 0).float())
    heading = heading.moved(moved[0], turned(moved[1:3], steering.skew_deg), steering.roll_gain * moved[3])
    heading = heading.seeing(aim, size, sure * passed_s)
    error_deg = turned(heading.error_deg(size), -steering.skew_deg)

    entering = last.aimed * ((size > ENTERING_SIZE) | (sure < 0.8)).float()
    through_mm = torch.maximum((last.through_mm - moved[0].abs()).relu(), steering.through_mm * entering)
    held_deg = torch.where(last.through_mm > 0, last.held_deg, position[1:])
    # It neither bends nor retreats meanwhile, so a person has, and may be facing elsewhere.
    taken_over = ((position[1:] - held_deg).square().sum() > ENTERING_DEG**2) | (moved[0] < -0.01)
    through_mm = through_mm * (1 - taken_over.float())
    outside = (through_mm == 0).float()
    aimed = (watched_s > WATCHED_S) & (size > NEAR_SIZE) & (error_deg.square().sum() < ENTERING_DEG**2)
    watched_s, aimed = watched_s * outside, aimed.float() * outside
    return Passage(watched_s, size, aimed, through_mm, held_deg, torch.cat(heading)), error_deg
