"""A route that was shown, and the belief of where along it the scope is.

The belief is a table over places and turns. A turn is how far the picture is rolled, clockwise, from the one
that was shown. Commands move the belief on, and what the camera sees corrects it.
"""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from endorsi_models.navigator.perception import PLACE_SIZE

TURNS = 24
TURN_DEG = 360 / TURNS
# How far the belief can move at one frame, in places.
REACH = 4
# How much a millimetre of new view counts. Standing still shows nothing new, and counts for nothing.
EVIDENCE_PER_MM = 1.5
MM_PER_DEG = 0.1
# In each millimetre, this share of the belief slips by about `SLIP_MM`, and this share twists by a turn.
SLIP_PER_MM, SLIP_MM, TWIST_PER_MM = 0.02, 6.0, 0.02
# The stride begins as if so many millimetres had shown it to be one, and stays within these.
STRIDE_MM, STRIDES = 80.0, (0.6, 1.6)
NEVER_MM = 1e6  # a stop that is never reached
START_SD_MM, START_SD_DEG = 4.0, 20.0


def turned(vectors: Tensor, degrees: Tensor) -> Tensor:
    """Points (up, left) of a picture that is then turned clockwise."""
    cos, sin = torch.cos(degrees * (math.pi / 180)), torch.sin(degrees * (math.pi / 180))
    up, left = vectors[..., 0], vectors[..., 1]
    return torch.stack([up * cos + left * sin, left * cos - up * sin], -1)


class Route(nn.Module):
    """The places along a route, and the filter that tracks the scope among them. It may have no places."""

    inserted_mm: Tensor  # [places]: evenly spaced
    views: Tensor  # [places, TURNS, PLACE_SIZE]
    hints: Tensor  # [places, 2]: which opening to take, at a turn of zero
    stop_mm: Tensor  # where to come to rest

    def __init__(self) -> None:
        super().__init__()
        self.learn(torch.zeros(0), torch.zeros(0, TURNS, PLACE_SIZE), torch.zeros(0, 2))
        self.register_load_state_dict_pre_hook(Route._make_room)  # type: ignore[no-untyped-call]

    def learn(self, inserted_mm: Tensor, views: Tensor, hints: Tensor, stop_mm: float = NEVER_MM) -> None:
        known = {"inserted_mm": inserted_mm, "views": views, "hints": hints, "stop_mm": torch.tensor(stop_mm)}
        for name, value in known.items():
            self.register_buffer(name, value.float())
        self.places = len(inserted_mm)
        self.step_mm = float(inserted_mm[1] - inserted_mm[0]) if self.places else 1.0
        self._slip = torch.softmax(-0.5 * ((inserted_mm[:, None] - inserted_mm) / SLIP_MM) ** 2, 0).float()
        self._turns_deg = torch.arange(TURNS) * TURN_DEG
        self._between_deg = self._turns_deg - self._turns_deg[:, None]

    def _make_room(self, stored: Mapping[str, Tensor], prefix: str, *_: Any) -> None:
        """Takes the shape of a route that is about to be loaded."""
        inserted_mm, views, hints = (
            stored[prefix + name].clone() for name in ("inserted_mm", "views", "hints")
        )
        self.learn(inserted_mm, views, hints)

    @property
    def stops(self) -> bool:
        return bool(self.stop_mm < NEVER_MM)

    def start(self, inserted_mm: Tensor, turn_deg: Tensor) -> Tensor:
        """The belief before anything is seen."""
        along = torch.softmax(-0.5 * ((self.inserted_mm - inserted_mm) / START_SD_MM) ** 2, 0)
        around = torch.softmax(-0.5 * (_wrapped(self._turns_deg - turn_deg) / START_SD_DEG) ** 2, 0)
        return along[:, None] * around

    def moved(self, belief: Tensor, by_mm: Tensor, by_deg: Tensor) -> Tensor:
        """The belief after a move. Sharing it between two places spreads the belief, about as rates vary."""
        steps = (by_mm / self.step_mm).clamp(-REACH, REACH)
        shares = functional.relu(1 - (torch.arange(REACH, -REACH - 1, -1.0) - steps).abs())
        kernel = shares.reshape(1, 1, -1, 1)
        wide = functional.conv2d(belief[None, None], kernel, padding=(2 * REACH, 0))[0, 0]
        # A scope beyond either end stays at that end.
        first, middle, last = torch.split(wide, [REACH + 1, self.places - 2, REACH + 1])
        belief = torch.cat([first.sum(0, keepdim=True), middle, last.sum(0, keepdim=True)])
        far_mm = by_mm.abs().clamp(max=REACH)
        belief = belief + SLIP_PER_MM * far_mm * (self._slip @ belief - belief)
        twist = TWIST_PER_MM * far_mm * TURN_DEG
        apart = _wrapped(self._between_deg - by_deg)
        rolled = sum(functional.relu(1 - (apart + side * twist).abs() / TURN_DEG) for side in (-1, 1))
        return belief @ (rolled / 2)

    def likelihood(self, place: Tensor, by_mm: Tensor, by_deg: Tensor) -> Tensor:
        """Of seeing `place` after such a move, at each place and turn."""
        news = (by_mm.abs() + MM_PER_DEG * by_deg.abs()).clamp(max=REACH)
        # As a row times one constant matrix, this is many times faster in ONNX Runtime.
        alike = (place[None] @ self.views.flatten(0, 1).T).reshape(-1, TURNS)
        return torch.exp(EVIDENCE_PER_MM * news * (alike - 1))

    def updated(self, belief: Tensor, place: Tensor, by_mm: Tensor, by_deg: Tensor) -> Tensor:
        # The floor keeps away subnormal numbers, which are slow.
        belief = self.moved(belief, by_mm, by_deg) * self.likelihood(place, by_mm, by_deg) + 1e-20
        return belief / belief.sum()

    def hint(self, belief: Tensor) -> Tensor:
        return turned(belief.T @ self.hints, self._turns_deg).sum(0)

    def at_mm(self, belief: Tensor) -> Tensor:
        """The belief's median."""
        along = belief.sum(1)
        passed = ((0.5 - along.cumsum(0) + along) / (along + 1e-6)).clamp(0, 1).sum()
        return self.inserted_mm[0] + (passed - 0.5) * self.step_mm

    def left_mm(self, belief: Tensor) -> Tensor:
        return self.stop_mm - self.at_mm(belief)

    def stride(self, belief: Tensor, inserted_mm: Tensor) -> Tensor:
        """Millimetres of route for one of feed, so far. A rate that is off stays off for a whole trial."""
        return ((self.at_mm(belief).relu() + STRIDE_MM) / (inserted_mm.relu() + STRIDE_MM)).clamp(*STRIDES)


def _wrapped(degrees: Tensor) -> Tensor:
    return degrees - 360 * torch.round(degrees / 360)
