"""Keeps any policy from advancing where the starter's eye sees no way on.

A policy that is only taught to stop at walls does so on some seeds, and on others never starts. The brake
learns nothing from a training run, so every policy that has it stops at the same walls.
"""

from typing import NamedTuple

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from endorsi_models.navigator.head import ADVANCE_FROM, ramp
from endorsi_models.navigator.perception import Eye, Percept, Reading
from endorsi_models.navigator.shipped import WEIGHTS
from endorsi_models.spec import PolicySpec

# A cart has a newer plan before it gets further into a chunk than this.
FOLLOWED_STEPS = 3
# Before a panel, nothing guides the tip past the rim. The advance is kept to this many of its rises.
PANEL_RISES = 4
# A panel's opening outgrows the view before the tip is through. If it was watched for so many plans, and
# was this large in half-sides, the policy may go on straight ahead for so far and so many plans.
WATCHED_PLANS, FILLING_SIZE, THROUGH_MM, THROUGH_PLANS = 30, 1.0, 12.0, 100


class Memory(NamedTuple):
    """The graph's `state`, in order."""

    begun: Tensor  # 0 at the first frame
    advance: Tensor  # the last plan's
    watched: Tensor  # for how many plans, lately, a panel's opening was in view
    through: Tensor  # plans left in which to go through it
    lost_at: Tensor  # the position, on each axis, at which it last filled the view

    @staticmethod
    def sizes(axes: int) -> list[int]:
        return [1, 1, 1, 1, axes]


class Lookout(nn.Module):
    """The starter's eye: [B, side, side, 3] pictures to what they show."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder, self.head = Eye(), nn.ModuleDict({"reading": Reading()})
        self.load_state_dict(load_file(WEIGHTS))

    def forward(self, pictures: Tensor) -> Percept:
        percept: Percept = self.head["reading"](self.encoder(pictures[:, None].float()))
        return percept


def openness(percept: Percept) -> Tensor:
    """The share of an advance that the brake lets through."""
    return ramp(percept.open.sigmoid(), ADVANCE_FROM)


def braked(
    spec: PolicySpec, chunk: Tensor, percept: Percept, position: Tensor, state: Tensor
) -> tuple[Tensor, Tensor]:
    """`chunk` with no more advance than is safe, and the next state. A retreat is left alone."""
    last, axis = Memory._make(torch.split(state, Memory.sizes(spec.axes))), spec.roles.index("insert")
    way_on = openness(percept)
    at_panel = (way_on * percept.free.sigmoid() > 0.5).float()
    watched = (last.watched + 2 * at_panel - 1).clamp(0, 2 * WATCHED_PLANS)
    filling = (at_panel > 0) & (watched > WATCHED_PLANS) & (percept.size.exp() > FILLING_SIZE)
    lost_at = torch.where(filling, position, last.lost_at)
    # As many degrees end it too: that bending is a person's, who may be facing elsewhere.
    left = (last.through - 1).relu() * ((position - lost_at).abs().max() < THROUGH_MM).float()
    through = torch.where(filling, torch.full_like(left, THROUGH_PLANS), left)
    passing = through.clamp(max=1)

    advance = chunk[:, axis]
    advance = advance.minimum(advance * way_on.maximum(passing))
    slowed = advance.clamp(max=PANEL_RISES * spec.rise_units)
    advance = torch.where(at_panel + passing > 0, slowed, advance)
    # The limiter ramps up the first plan, as it does any policy's.
    advance = torch.where(last.begun > 0, advance.minimum(last.advance + spec.rise_units), advance)
    # What lies behind the opening is nothing to steer by.
    steering = chunk * (1 - passing * (1 - way_on))
    inserts = torch.tensor([role == "insert" for role in spec.roles])
    followed = advance[:FOLLOWED_STEPS].min().relu().reshape(1)
    now = Memory(torch.ones(1), followed, watched, through, lost_at)
    return torch.where(inserts, advance[:, None], steering), torch.cat(now)
