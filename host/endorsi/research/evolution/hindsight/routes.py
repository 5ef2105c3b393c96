"""From the ways that trials took to one route: how each place looks, which opening to take, where to stop.

One trial is the spine, and gives the route its millimetres. The others are laid along it by what they saw.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from endorsi.research.evolution.hindsight.journey import Journey
from endorsi.research.evolution.hindsight.ways import Way
from endorsi.training.perceiving import navigator_of, perceive
from endorsi.training.views import moved_pictures
from endorsi_models.navigator.route import NEVER_MM, TURN_DEG, TURNS, Route, turned
from endorsi_models.policy import Policy

MAX_PLACES = 400
BEFORE_MM, BEYOND_MM = 10.0, 30.0  # places outside the spine, for a scope that starts early or ends late
MOST_VIEWED = 8  # trials whose views are kept
# A choice holds from about so far before the place where it shows, and hardly beyond.
EARLY_MM, LATE_MM = 8.0, 1.5
CLEAR_CHOICE = 0.1
# Where nobody brought the scope to rest, a person's drive is still the furthest that is known to be safe.
UNRESTED_MM = 10.0
# A trial that overshot ended about so far past its target.
OVERSHOT_MM = 12.0


@dataclass(frozen=True)
class Laid:
    """A way, with each of its frames placed on the route."""

    way: Way
    at_mm: Tensor
    turns_deg: Tensor

    @property
    def used(self) -> Tensor:
        return torch.from_numpy(self.way.journey.on_the_way)

    def reached(self, places: Tensor) -> Tensor:
        """Whether it has a say in each of these places."""
        return (places <= self.at_mm[-1] + LATE_MM) | (not self.way.put_right)


@dataclass
class Learned:
    """Which ways a route was learned from, and where it stops."""

    along: list[Laid] = field(default_factory=list)  # the spine is first
    elsewhere: list[Way] = field(default_factory=list)  # these took another opening than the spine
    stop_mm: float | None = None


def learn_route(policy: Policy, ways: Sequence[Way], must_stop: bool = False) -> Learned:
    """Teach `policy` the route of these ways, of which the first is the spine."""
    route, spine = navigator_of(policy).route, ways[0].journey
    first_mm, last_mm = spine.inserted_mm[0] - BEFORE_MM, spine.inserted_mm[-1] + BEYOND_MM
    places = torch.linspace(first_mm, last_mm, min(round(last_mm - first_mm), MAX_PLACES))
    inserted, turns = _odometry(policy, spine)
    learned = Learned([Laid(ways[0], inserted, turns)])
    views = _views(policy, places, learned.along[0])
    spine_choices = _choices(places, learned.along[0])
    for way in ways[1:]:
        route.learn(places, functional.normalize(views, dim=2), spine_choices)
        laid = _lay(policy, route, way, _stop_mm(learned.along))
        if _disagree(spine_choices, _choices(places, laid)):
            learned.elsewhere.append(way)
            continue
        learned.along.append(laid)
        if len(learned.along) <= MOST_VIEWED:
            views = views + laid.reached(places)[:, None, None] * _views(policy, places, laid)
    voices = torch.stack([laid.reached(places) for laid in learned.along]).sum(0).clamp(min=1)
    choices = torch.stack([_choices(places, laid) for laid in learned.along]).sum(0) / voices[:, None]
    hints = choices / choices.norm(dim=1, keepdim=True).clamp(min=CLEAR_CHOICE)
    learned.stop_mm = _stop_mm(learned.along)
    if must_stop and learned.stop_mm is None:
        ends_mm = [float(laid.at_mm[-1]) for laid in learned.along if laid.way.journey.succeeded]
        learned.stop_mm = float(np.median(ends_mm))
    stop_mm = NEVER_MM if learned.stop_mm is None else learned.stop_mm
    route.learn(places, functional.normalize(views, dim=2), hints, stop_mm)
    return learned


def hints_along(route: Route, laid: Laid) -> Tensor:
    """The route's hint in each frame."""
    nearest = torch.bucketize(laid.at_mm, route.inserted_mm).clamp(max=route.places - 1)
    return turned(route.hints[nearest], laid.turns_deg)


def _odometry(policy: Policy, journey: Journey) -> tuple[Tensor, Tensor]:
    """Millimetres by the commands. Turns by the picture where it tells, since a rolling shaft twists."""
    commanded = float(navigator_of(policy).steering.roll_gain) * journey.shown[:, 3]
    steps = np.diff(commanded, prepend=0)
    if steps.any():
        seen = np.degrees(journey.moves[1:, 3])
        steps[1:] = np.where(np.isfinite(seen), seen, steps[1:])
    return torch.from_numpy(journey.inserted_mm).float(), torch.from_numpy(steps.cumsum()).float()


def _views(policy: Policy, places: Tensor, laid: Laid) -> Tensor:
    """What this trial would have seen at each place, under each turn."""
    used = laid.used.nonzero()[:, 0]
    nearest = (laid.at_mm[used] - places[:, None]).abs().argmin(1)
    frames, of_place = torch.unique(used[nearest], return_inverse=True)
    pictures = laid.way.journey.pictures[frames]
    seen = [
        perceive(policy, moved_pictures(pictures, turn * TURN_DEG - laid.turns_deg[frames])).place
        for turn in range(TURNS)
    ]
    views = torch.stack(seen, 1)[of_place]
    return (torch.cat([views[:1], views[:-1]]) + 2 * views + torch.cat([views[1:], views[-1:]])) / 4


def _choices(places: Tensor, laid: Laid) -> Tensor:
    """[places, 2]: at each place, the side that this trial took at the fork that was coming."""
    choices = turned(laid.way.choices, -laid.turns_deg)[laid.used]
    ahead_mm = laid.at_mm[laid.used] - places[:, None]
    reach = torch.exp(-torch.where(ahead_mm > 0, ahead_mm / EARLY_MM, -ahead_mm / LATE_MM))
    # Each millimetre counts once, however long the scope stayed there.
    crowd = torch.exp(-(laid.at_mm[laid.used][:, None] - laid.at_mm[laid.used]).abs()).sum(1) / 2
    return (reach / crowd / (EARLY_MM + LATE_MM)) @ choices


def _disagree(ours: Tensor, theirs: Tensor) -> bool:
    clear = (ours.norm(dim=1) > CLEAR_CHOICE) & (theirs.norm(dim=1) > CLEAR_CHOICE)
    return int((clear & (functional.cosine_similarity(ours, theirs) < -0.5)).sum()) >= EARLY_MM


def _lay(policy: Policy, route: Route, way: Way, stop_mm: float | None) -> Laid:
    """The policy's own belief, but run backwards as well, from where the trial's label says that it ended."""
    inserted, turns = _odometry(policy, way.journey)
    by_mm, by_deg = inserted.diff(prepend=inserted[:1]), turns.diff(prepend=turns[:1])
    belief, beliefs = route.start(inserted[0], turns[0]), []
    for step, place in enumerate(way.seen.place):
        by_mm[step] *= route.stride(belief, inserted[step])
        belief = route.updated(belief, place, by_mm[step], by_deg[step])
        beliefs.append(belief)
    later = torch.ones_like(belief)
    if stop_mm is not None and not way.put_right:
        ended_mm = stop_mm + (0 if way.journey.succeeded else OVERSHOT_MM)
        later = later * (torch.exp(-0.5 * ((route.inserted_mm - ended_mm) / 5) ** 2) + 1e-12)[:, None]
    for step in reversed(range(len(beliefs))):
        both = beliefs[step].double() * later
        beliefs[step] = (both / both.sum()).float()
        later = later * route.likelihood(way.seen.place[step], by_mm[step], by_deg[step])
        later = route.moved(later / later.sum(), -by_mm[step], -by_deg[step]) + 1e-20
    smoothed = torch.stack(beliefs)
    up, left = (smoothed.sum(1) @ turned(torch.tensor([1.0, 0.0]), torch.arange(TURNS) * TURN_DEG)).T
    return Laid(way, smoothed.sum(2) @ route.inserted_mm, torch.rad2deg(torch.atan2(-left, up)))


def _stop_mm(along: Sequence[Laid]) -> float | None:
    """Where people stopped, or else where a policy's stop was judged right, or else short of an overshoot."""
    ends = [(laid.way.journey, float(laid.at_mm[-1])) for laid in along]
    arrived = [(journey, mm) for journey, mm in ends if journey.succeeded]
    persons_rests = [mm for journey, mm in arrived if journey.rested and journey.trial.by_hand]
    rests = [mm for journey, mm in arrived if journey.rested]
    # Where passing is the task, a policy that happened to pause has not shown a place to stop.
    usual_rests = rests if 2 * len(rests) > len(arrived) else []
    past_drives = [mm + UNRESTED_MM for journey, mm in arrived if journey.trial.by_hand]
    short_of_overshoots = [mm - OVERSHOT_MM for journey, mm in ends if journey.overshot]
    stops_mm = persons_rests or usual_rests or past_drives or short_of_overshoots
    return float(np.median(stops_mm)) if stops_mm else None
