"""Which of the ways on a trial took. The others slide out of view, and that one stays."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from endorsi.research.evolution.hindsight.journey import STEP_S, Click, Journey
from endorsi.training.perceiving import navigator_of, perceive
from endorsi_models.navigator.perception import CELLS, MAP_SIDE, Percept, peaks, points
from endorsi_models.policy import Policy

DRIFT_SD = 0.08  # how far a way moves in the picture in a step, in half-sides
JUMP = 1e-14  # the chance in a step that it is suddenly elsewhere
# Any opening with this share of the eye's attention in a cell counts in full. The one that is taken may be
# the less inviting for seconds on end, and a driver may look into the other until the last moment.
NOTICED = 0.002
BLIND = 0.003  # the chance that the eye misses a way altogether
# The scope was heading for what came to the picture's centre this much later, give or take so far.
HEADING_S, HEADING_SD = 0.7, 0.3
CLICK_RADIUS = 0.15
MIN_ROUTE_MM = 10.0


@dataclass(frozen=True)
class Way:
    """A journey, with what the eye saw in each frame and the opening that was taken."""

    journey: Journey
    seen: Percept
    aims: Tensor  # [N, 2]: where the way that it took lies in each frame
    # [N, 2]: the side of a fork that this way is on, and small where the view offers no choice
    choices: Tensor
    put_right: bool = False  # it went the wrong way, and this is how it should have gone as far as there

    @property
    def trial_id(self) -> str:
        return self.journey.trial.id

    @property
    def shows_a_route(self) -> bool:
        journey = self.journey
        far_enough = journey.inserted_mm[-1] - journey.inserted_mm[0] >= MIN_ROUTE_MM
        return bool(far_enough) and (journey.succeeded or journey.overshot or self.put_right)


def follow(seen: Percept, headings: Tensor, click: Click | None = None) -> Tensor:
    """Logits [N, CELLS] of where the way is, given every frame. Where the eye sees none, `headings` count."""
    attention, is_open = seen.ways.softmax(1).double(), seen.open.sigmoid()[:, None]
    headed = peaks(headings, HEADING_SD)
    headed = headed / headed.amax(1, keepdim=True)
    evidence = is_open * torch.tanh(attention / NOTICED) + (1 - is_open + BLIND) * headed + JUMP
    if click:
        step, x, y = click
        from_click = points(MAP_SIDE) - 1 + 2 * torch.tensor([y, x])
        evidence[step] = from_click.norm(dim=1) < CLICK_RADIUS
    drift = peaks(points(MAP_SIDE), DRIFT_SD).double() + JUMP
    earlier, later = torch.ones_like(evidence), torch.ones_like(evidence)
    # It ended in the opening that it was looking into.
    later[-1] = peaks(torch.zeros(2), HEADING_SD)
    for step in range(1, len(evidence)):
        earlier[step] = _shares(earlier[step - 1] * evidence[step - 1]) @ drift
        later[-1 - step] = drift @ _shares(later[-step] * evidence[-step])
    # Continuity says which opening, and the eye says just where in it.
    taken = _shares(earlier * evidence * later * (attention + (1 - is_open + BLIND) / CELLS))
    return taken.clamp(min=1e-12).log().float()


def find_way(policy: Policy, journey: Journey) -> Way:
    seen = perceive(policy, journey.pictures)
    shifted = np.cumsum(np.nan_to_num(journey.moves[:, 1:3]), axis=0)
    later = np.minimum(np.arange(len(journey)) + round(HEADING_S / STEP_S), len(journey) - 1)
    taken = follow(seen, torch.from_numpy(shifted[later] - shifted).float(), journey.click)
    preferred = taken.exp() - seen.ways.softmax(1)
    choices = (preferred[..., None] * seen.sides).sum(1) * seen.open.sigmoid()[:, None]
    return Way(journey, seen, navigator_of(policy).steering.aim(taken), choices)


def _shares(weights: Tensor) -> Tensor:
    return weights / weights.sum(-1, keepdim=True)
