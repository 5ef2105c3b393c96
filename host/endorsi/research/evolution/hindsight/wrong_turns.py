"""What a wrong turn still shows: the route as far as the last fork, and the other opening there."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from endorsi.research.evolution.hindsight.ways import Way
from endorsi_models.navigator.perception import Percept
from endorsi_models.navigator.steering import Steering

# A fork is in view while the eye sees a choice this clear, and was reached if its openings got so many
# half-sides apart.
CLEAR, REACHED = 0.2, 0.55
# Going back from a fork, its openings draw together. Once they are further apart by this, it is another fork.
ANOTHER_FORK = 0.25
# The eye may lose a fork for this far.
LOST_MM = 5.0
# Nobody can tell that a turn was wrong until its fork is about this far behind.
NOTICED_AFTER_MM = 8.0


def put_right(way: Way, steering: Steering) -> Way | None:
    """As it should have gone. None if it passed no fork that the eye saw."""
    inserted_mm = way.journey.inserted_mm
    others = steering.aim(way.seen.hinted(-functional.normalize(way.choices, dim=1)))
    apart = (others - way.aims).norm(dim=1) * (way.choices.norm(dim=1) > CLEAR)
    passed = [
        (first, last)
        for first, last in _forks(way, apart)
        if apart[first : last + 1].max() > REACHED
        and inserted_mm[0] < inserted_mm[last] < inserted_mm[-1] - NOTICED_AFTER_MM
    ]
    if not passed:
        return None
    first, last = passed[0]
    return replace(
        way,
        journey=way.journey.first(last + 1),
        seen=Percept(*(part[: last + 1] for part in way.seen)),
        aims=torch.cat([way.aims[:first], others[first : last + 1]]),
        choices=torch.cat([way.choices[:first], -way.choices[first : last + 1]]),
        put_right=True,
    )


def _forks(way: Way, apart: Tensor) -> list[tuple[int, int]]:
    """The first and last frame of each fork in view, the latest fork first."""
    forks: list[tuple[int, int]] = []
    inserted_mm = way.journey.inserted_mm
    for step in reversed(apart.nonzero()[:, 0].tolist()):
        if forks:
            first, last = forks[-1]
            later = apart[first : last + 1]
            opening_out = later[: int(later.argmax()) + 1]
            if (
                inserted_mm[first] - inserted_mm[step] < LOST_MM
                and way.choices[step] @ way.choices[first] > 0
                and apart[step] < opening_out[opening_out > 0].min() + ANOTHER_FORK
            ):
                forks[-1] = step, last
                continue
        forks.append((step, step))
    return forks
