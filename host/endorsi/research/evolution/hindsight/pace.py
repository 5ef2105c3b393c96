"""How fast the good trials went, and how far they had to go on through an opening."""

import math
from collections.abc import Sequence

import numpy as np

from endorsi.research.evolution.hindsight.journey import STEP_S
from endorsi.research.evolution.hindsight.ways import Way
from endorsi_models.navigator.passage import NEAR_SIZE
from endorsi_models.navigator.steering import Steering

# Rates vary between trials, and no advance that is blind may be long.
THROUGH_MARGIN, MOST_THROUGH_MM = 1.15, 35.0


def learn_pace(steering: Steering, ways: Sequence[Way], parents: Steering | None) -> None:
    if parents is not None:
        steering.cruise_mm_s.copy_(parents.cruise_mm_s)
    good = [way for way in ways if way.journey.succeeded and way.journey.advancing.any()]
    paces = [way.journey.speeds_mm_s[way.journey.advancing] for way in good]
    driven = [speeds for way, speeds in zip(good, paces, strict=True) if way.journey.trial.by_hand]
    if driven:
        steering.cruise_mm_s.fill_(np.percentile(np.concatenate(driven), 90))
    elif paces:
        # A policy's successes show that their pace is safe, but not that a slower one is needed.
        steering.cruise_mm_s.clamp_(min=float(np.median([np.median(speeds) for speeds in paces])))
    blind_mm = [mm for mm in map(_beyond_an_opening_mm, good) if mm <= MOST_THROUGH_MM]
    if blind_mm:
        needed_mm = min(THROUGH_MARGIN * float(np.percentile(blind_mm, 90)), MOST_THROUGH_MM)
        steering.through_mm.clamp_(min=needed_mm)


def _beyond_an_opening_mm(way: Way) -> float:
    """From where a panel's opening was near to the trial's end, if no other way on came into view."""
    seen, inserted_mm = way.seen, way.journey.inserted_mm
    is_open = (seen.open > 0).numpy()
    near = np.flatnonzero(is_open & (seen.free > 0).numpy() & (seen.size > math.log(NEAR_SIZE)).numpy())
    in_a_lumen = (is_open & (seen.free < 0).numpy())[-round(1 / STEP_S) :].all()
    return float(inserted_mm[-1] - inserted_mm[near[0]]) if len(near) and not in_a_lumen else math.inf
