"""From a point of the picture to the motion that heads there, for a scope that bends, rolls or both.

Motion is (insert, bend_up, bend_left, roll), in millimetres and degrees.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from endorsi_models.navigator.perception import MAP_SIDE, points
from endorsi_models.navigator.route import turned
from endorsi_models.spec import Roles

ROLES: Roles = ("insert", "bend_up", "bend_left", "roll")
# A second's motion at full speed, which is what a navigator's `scale` stands for.
FULL_SPEED = (10.0, 30.0, 30.0, 90.0)
NOMINAL = {
    "side_deg": 40.0,
    "skew_deg": 0.0,
    "roll_gain": 1.0,
    "delay_s": 0.2,
    "cruise_mm_s": 9.0,
    "through_mm": 16.0,
    "most_roll_deg": 180.0,
}
PEAK_SD = 0.15  # in half-sides
# The share of an error that is steered out within one delay. Any more would ring on a rig that has slack.
BRISKNESS = 0.6
# An opening that fills the view is near. Insertion slows by this for each half-side of its radius.
CARE = 2.5
# Insertion halves at this error.
HALF_SPEED_DEG = 20.0
# Nearer than this to the shaft's own axis, rolling gains nothing.
ROLL_FROM_DEG = 5.0


class Steering(nn.Module):
    """The steering law, with what is known of how one rig answers its commands."""

    side_deg: Tensor  # the bending that moves the picture by a half-side
    skew_deg: Tensor  # how far that movement is turned, clockwise, from the picture's axes
    roll_gain: Tensor  # degrees that the picture turns, for one of roll
    delay_s: Tensor  # from a command to the picture
    cruise_mm_s: Tensor
    through_mm: Tensor  # how far to go on once a panel's opening has outgrown the view
    most_roll_deg: Tensor  # either side of the neutral pose
    _points: Tensor
    _near: Tensor

    def __init__(self, roles: Roles) -> None:
        super().__init__()
        for name, value in NOMINAL.items():
            self.register_buffer(name, torch.tensor(value))
        self._bends = [role in roles for role in ("bend_up", "bend_left")]
        cells = points(MAP_SIDE)
        near = torch.exp(-0.5 * (torch.cdist(cells, cells) / PEAK_SD) ** 2)
        self.register_buffer("_points", cells, persistent=False)
        self.register_buffer("_near", near, persistent=False)

    def aim(self, ways: Tensor) -> Tensor:
        """The middle of the strongest peak of [B, CELLS] logits. The mean of two peaks would be a wall."""
        chance = ways.softmax(-1)
        peak = (8 * (chance @ self._near + 1e-9).log()).softmax(-1)
        chance = chance * (peak @ self._near) + 1e-12
        return chance @ self._points / chance.sum(-1, keepdim=True)

    def held_on(self, ways: Tensor, aim: Tensor, trust: Tensor) -> Tensor:
        """`ways`, with a liking for the last aim, so that two equal openings do not take turns."""
        return ways + 2 * trust * torch.exp(-0.5 * (self._points - aim).square().sum(-1) / (2 * PEAK_SD) ** 2)

    def error_deg(self, target: Tensor) -> Tensor:
        """The bending that would bring a point of the picture, [B, 2], to its centre."""
        return turned(target, -self.skew_deg) * self.side_deg

    def motion(self, error_deg: Tensor, nearness: Tensor, seen: Tensor, pending: Tensor) -> Tensor:
        """Speeds [B, 4]. `nearness` is a panel's opening's size, and `pending` the motion since `seen`."""
        bend = seen[:, 1:3]
        # Steering on the picture alone would go on correcting what is already under way.
        wanted = turned(bend + error_deg, self.roll_gain * pending[:, 3])
        bending = wanted - bend - pending[:, 1:3]
        roll = torch.zeros_like(nearness)
        if not all(self._bends):
            along, across = (wanted[:, 0], wanted[:, 1]) if self._bends[0] else (wanted[:, 1], -wanted[:, 0])
            # The section bends both ways, so a quarter of a turn reaches any direction.
            angle = torch.atan(across * along.sign() / (along.abs() + 1e-3)) * (180 / math.pi)
            off_axis = wanted.square().sum(1)
            roll = angle * off_axis / (off_axis + ROLL_FROM_DEG**2) / self.roll_gain
            # Where that would run out of travel, the same plane lies half a turn back.
            final = seen[:, 3] + pending[:, 3] + roll
            roll = roll - (final.abs() > self.most_roll_deg) * final.sign() * 180 / self.roll_gain
        care = 1 + CARE * nearness.clamp(max=1.5)
        # A pace that was safe for another policy is no reason to hurry the last centimetres.
        hurry_mm_s = functional.relu(self.cruise_mm_s - NOMINAL["cruise_mm_s"]) * (4 * nearness).clamp(max=1)
        slowing = 1 + error_deg.square().sum(1) * (care / HALF_SPEED_DEG) ** 2
        insert = (self.cruise_mm_s - hurry_mm_s) / care / slowing
        steer = torch.cat([bending, roll[:, None]], 1) * (BRISKNESS / self.delay_s)
        # Both bends are scaled alike, which keeps their direction.
        excess = functional.relu(steer[:, :2].abs().amax(1, keepdim=True) / FULL_SPEED[1] - 1)
        rolling = steer[:, 2:].clamp(-FULL_SPEED[3], FULL_SPEED[3])
        return torch.cat([insert[:, None], steer[:, :2] / (1 + excess), rolling], 1)
