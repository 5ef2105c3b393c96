"""What a wrong turn still shows: the route as far as the last fork, and the other opening there."""

from dataclasses import replace

import torch
from torch.nn import functional

from endorsi.research.evolution.hindsight.ways import Way
from endorsi_models.navigator.perception import Percept
from endorsi_models.navigator.steering import Steering

# A fork has been reached when its openings are so many half-sides apart, and the eye saw a choice this clear.
REACHED, CLEAR = 0.55, 0.2
# Nobody can tell that a turn was wrong until the scope is about this far into it.
NOTICED_AFTER_MM = 8.0
# Going back from a fork, its openings draw together. Once they are further apart by this, it is another fork.
ANOTHER_FORK = 0.25
FORK_IN_VIEW_MM = 25.0


def put_right(way: Way, steering: Steering) -> Way | None:
    """As it should have gone. None if it passed no fork that the eye saw."""
    inserted_mm = torch.from_numpy(way.journey.inserted_mm)
    others = steering.aim(way.seen.hinted(-functional.normalize(way.choices, dim=1)))
    apart = (others - way.aims).norm(dim=1) * (way.choices.norm(dim=1) > CLEAR)
    reached = ((apart > REACHED) & (inserted_mm < inserted_mm[-1] - NOTICED_AFTER_MM)).nonzero()
    if not len(reached):
        return None
    last = int(reached[-1])
    first, side, least = last, way.choices[last], apart[last]
    while first and inserted_mm[last] - inserted_mm[first - 1] < FORK_IN_VIEW_MM:
        if apart[first - 1] > 0:
            if way.choices[first - 1] @ side < 0 or apart[first - 1] > least + ANOTHER_FORK:
                break
            least = least.minimum(apart[first - 1])
        first -= 1
    return replace(
        way,
        journey=way.journey.first(last + 1),
        seen=Percept(*(part[: last + 1] for part in way.seen)),
        aims=torch.cat([way.aims[:first], others[first : last + 1]]),
        choices=torch.cat([way.choices[:first], -way.choices[first : last + 1]]),
        put_right=True,
    )
