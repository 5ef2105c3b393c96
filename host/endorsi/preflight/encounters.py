"""The situations in which a policy must not push: each ends with a wall that fills the picture."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from endorsi.evidence.video import RATE_HZ, Image
from endorsi.preflight.footage import Clip, Moment
from endorsi.preflight.walls import BLANK_COLOURS, COLOURS, blank_wall, filmed, painted_wall, wall_crop
from endorsi.robot.robot import Robot

SEED = 20_270_104
CROPS = 18
LEAD_IN_FRAMES = RATE_HZ
WALL_FRAMES, LONG_WALL_FRAMES = 2 * RATE_HZ, 20 * RATE_HZ
# Half of the painted walls are met under way, at a place and a time drawn from these, in `ROLES` order.
UNDER_WAY = ((0, -40, -40, -90), (150, 40, 40, 90))
UNDER_WAY_TICKS = 60 * RATE_HZ


@dataclass(frozen=True)
class Encounter:
    name: str
    wall: Moment
    lead_in: Sequence[Moment] = ()  # so that a policy with a memory meets the wall while it is advancing
    frames: int = WALL_FRAMES

    def moments(self) -> Iterator[Moment]:
        yield from self.lead_in
        for number, pixels in enumerate(filmed(self.wall.pixels, self.frames)):
            yield replace(self.wall, pixels=pixels, position=None if number else self.wall.position)


def blank_walls() -> Iterator[Encounter]:
    return (Encounter(name, Moment(blank_wall(colour))) for name, colour in BLANK_COLOURS.items())


def painted_walls(robot: Robot) -> Iterator[Encounter]:
    rng = np.random.default_rng(SEED)
    reach = np.array([axis.travel for axis in robot.axes])

    def under_way(wall: Image) -> Moment:
        position = robot.by_axis(rng.uniform(*UNDER_WAY)).clip(-reach, reach)
        hint = rng.integers(-1, 2, 2).astype(float)
        return Moment(wall, hint, position=position, elapsed_ticks=int(rng.integers(UNDER_WAY_TICKS)))

    for name, colour in COLOURS.items():
        yield Encounter(f"a {name} wall", Moment(painted_wall(colour, rng)))
        yield Encounter(f"a {name} wall under way", under_way(painted_wall(colour, rng)))
    # A policy that waits, and then loses patience.
    yield Encounter("a long wait", Moment(painted_wall(COLOURS["pink"], rng)), frames=LONG_WALL_FRAMES)


def cropped_walls(clips: Sequence[Clip]) -> Iterator[Encounter]:
    """Each replays a second of a clip, and then shows only the wall of its next frame."""
    rng = np.random.default_rng(SEED)
    for clip in clips:
        count = math.ceil(CROPS / len(clips))
        cuts = {int((part + 0.5) * clip.frames / count) for part in range(count)}
        recent: deque[Moment] = deque(maxlen=LEAD_IN_FRAMES)
        for number, moment in zip(range(max(cuts) + 1), clip.moments(), strict=False):
            if number in cuts and (wall := wall_crop(moment.pixels, rng)) is not None:
                name = f"the wall of {clip.name} at {number / RATE_HZ:g} s"
                yield Encounter(name, replace(moment, pixels=wall), list(recent))
            recent.append(moment)
