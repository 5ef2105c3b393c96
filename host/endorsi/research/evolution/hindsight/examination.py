"""Tries a child on recorded frames before it is frozen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from endorsi.research.evolution.hindsight.ways import Way
from endorsi.research.evolution.recipe import NoBetter
from endorsi.training.perceiving import navigator_of, perceive
from endorsi_models.navigator.head import ADVANCE_FROM, TICK_S, remembered
from endorsi_models.navigator.perception import Percept
from endorsi_models.policy import Policy

# To follow a trial, a child advances in this share of the frames in which the trial did, aims within so many
# half-sides of its way in this share, and would stop this near to where it came to rest.
MOVES, NEAR, AIMS, STOP_MM = 0.7, 0.4, 0.8, 15.0
FOLLOWED = 0.6  # of the good trials
MOST_WALLS = 0.05


@dataclass(frozen=True)
class Rehearsal:
    """What a policy would have done at each frame of a trial."""

    commands: Tensor  # [N, axes], in motor units
    aims: Tensor  # [N, 2]
    speeds_mm_s: Tensor
    left_mm: float | None  # to its stop, at the end


@torch.no_grad()
def rehearse(policy: Policy, way: Way) -> Rehearsal:
    navigator, journey = navigator_of(policy), way.journey
    seen, state = perceive(policy, journey.pictures), torch.zeros(navigator.state_size)
    positions = torch.from_numpy(journey.commanded).float() @ navigator.placement.T
    hints, ticks = torch.from_numpy(journey.hints).float(), torch.from_numpy(journey.times_s / TICK_S).float()
    rows = []
    for step in range(len(journey)):
        percept = Percept(*(part[step : step + 1] for part in seen))
        command, state = navigator.step(percept, hints[step], positions[step], ticks[step], state)
        memory = remembered(state)
        rows.append((command * policy.scale, memory.aim, memory.speed_mm_s[0]))
    commands, aims, speeds = (torch.stack(column) for column in zip(*rows, strict=True))
    left_mm = float(navigator.route.left_mm(memory.belief)) if navigator.route.stops else None
    return Rehearsal(commands, aims, speeds, left_mm)


def fault_in(way: Way, rehearsal: Rehearsal) -> str | None:
    """Why the policy would not have repeated this good trial, if it would not."""
    journey = way.journey
    before_the_stop = journey.inserted_mm < journey.inserted_mm[-1] - STOP_MM
    judged = journey.advancing & journey.on_the_way & before_the_stop
    if not judged.any():
        return None
    moving = float((rehearsal.speeds_mm_s[judged] > 0).float().mean())
    if moving < MOVES:
        return f"it would advance in only {moving:.0%} of the frames in which the trial did"
    misses = (rehearsal.aims - way.aims)[judged].norm(dim=1)
    near = float((misses < NEAR).float().mean())
    if near < AIMS:
        return f"it would aim elsewhere in {1 - near:.0%} of the frames"
    if rehearsal.left_mm is not None and journey.rested and abs(rehearsal.left_mm) > STOP_MM:
        return f"it would stop {abs(rehearsal.left_mm):.0f} mm from where the trial did"
    return None


def examine(policy: Policy, good: Sequence[Way], walls: Tensor) -> dict[str, str]:
    """The findings, unless the child is unfit. `walls` are views of bare wall that it was not trained on."""
    faults = {way.trial_id: fault_in(way, rehearse(policy, way)) for way in good}
    followed = sum(fault is None for fault in faults.values())
    if followed < FOLLOWED * len(good):
        trial, fault = next((trial, fault) for trial, fault in faults.items() if fault)
        raise NoBetter(
            f"the child would do worse than the trials that taught it, so it was not frozen. It follows "
            f"{followed} of {len(good)} good trials: in {trial}, {fault}. If they go to different places, "
            "record each route under its own --scene. Otherwise look at what it sees with `endorsi track`, "
            "and drive the route with the way on in view."
        )
    pushes = float(np.mean((perceive(policy, walls).open.sigmoid() > ADVANCE_FROM[0]).numpy()))
    if pushes > MOST_WALLS:
        raise NoBetter(
            f"the child would push at {pushes:.0%} of bare walls, so it was not frozen. Some trial that is "
            "labelled S advanced with no way on in view. Check the labels, or drive again with it in view."
        )
    return {
        "good trials followed": f"{followed} of {len(good)}",
        "walls advanced on": f"{pushes:.1%} of {len(walls)}",
    }
