"""The hindsight recipe, step by step. Its child is a navigator, whatever its parent was."""

from collections.abc import Sequence
from functools import cache
from itertools import chain, zip_longest

import numpy as np
import torch
from torch import Tensor

from endorsi.evidence.video import Image, resize
from endorsi.preflight.walls import COLOURS, painted_wall, wall_crop
from endorsi.research.evolution.hindsight import account, routes, tuning
from endorsi.research.evolution.hindsight.examination import examine, rehearse
from endorsi.research.evolution.hindsight.journey import frame_numbers, study
from endorsi.research.evolution.hindsight.pace import learn_pace
from endorsi.research.evolution.hindsight.response import identify
from endorsi.research.evolution.hindsight.ways import MIN_ROUTE_MM, Way, find_way
from endorsi.research.evolution.hindsight.wrong_turns import put_right
from endorsi.research.evolution.profiles import NEUTRAL
from endorsi.research.evolution.recipe import Evidence, Lesson, NoBetter, Use, thorough_effort
from endorsi.research.evolution.trial import Trial
from endorsi.training.perceiving import navigator_of, new_navigator
from endorsi.training.samples import Draw, Samples, evenly, join
from endorsi.training.views import Views, joined
from endorsi_core import FRAME_SIDE
from endorsi_models.navigator.perception import SIDE_PX
from endorsi_models.policy import Policy
from endorsi_models.spec import PolicySpec

# Time and memory stay flat however many trials there are.
MOST_TRIALS, MOST_FRAMES = 32, 7000
MIN_FRAMES = 8
MOST_EXAMINED, WALLS_A_COLOUR = 8, 10
OWN_WALLS, HELD_OUT_WALLS = 1200, 60
FRAMES_FOR_OTHERS = 80  # of each trial


def hindsight(evidence: Evidence) -> Lesson:
    chosen, uses = _choose([*evidence.drives, *evidence.all_trials])
    journeys = study(chosen)
    delay_ms = chosen[0].recording.header.rig.geometry.delay_ms
    policy = new_navigator(evidence.robot, evidence.policy, delay_ms)
    navigator = navigator_of(policy)
    response = identify(journeys)
    response.teach(navigator.steering)
    ways = [find_way(policy, journey.delayed(float(navigator.steering.delay_s))) for journey in journeys]
    ways = [put_right(way, navigator.steering) or way if way.journey.went_wrong else way for way in ways]
    showing = _showing_a_route(ways)
    parent = evidence.policy
    parents = navigator_of(parent) if parent and parent.spec.kind == "navigator" else None
    must_stop = parents is not None and parents.route.stops
    _check_route(evidence, ways, showing, must_stop)
    if parents and evidence.spec.kind == "navigator":
        _check_news(evidence, ways, showing)
    learn_pace(navigator.steering, ways, parents.steering if parents else None)

    learned = routes.learn_route(policy, showing, must_stop) if showing else routes.Learned()
    hints = {way.trial_id: torch.from_numpy(way.journey.hints).float() for way in ways}
    hints |= {laid.way.trial_id: routes.hints_along(navigator.route, laid) for laid in learned.along}
    labels = {way.trial_id: tuning.labelled(policy, way, hints[way.trial_id]) for way in ways}
    views = joined(list(labels.values()))
    if len(views.pictures) < MIN_FRAMES:
        raise NoBetter(
            "no trial shows a way on, so there is nothing to learn. Drive there once with `endorsi teleop`, "
            "take over in a trial, or click on the opening when you label one."
        )
    rng = np.random.default_rng(evidence.seed)
    own_walls = _own_walls(rng, views)
    steps = evidence.steps or tuning.STEPS
    losses = tuning.tune(policy, views, own_walls[HELD_OUT_WALLS:], steps, evidence.seed)

    good = [way for way in ways if way.journey.succeeded and not way.journey.trial.assisted]
    painted = _small([painted_wall(colour, rng) for colour in [*COLOURS.values()] * WALLS_A_COLOUR])
    findings = examine(policy, good[:MOST_EXAMINED], torch.cat([painted, own_walls[:HELD_OUT_WALLS]]))
    uses += [account.use_of(way, len(labels[way.trial_id].pictures), learned) for way in ways]
    route = account.describe_route(learned, ways)
    return Lesson(
        policy=policy,
        losses=losses,
        draw=_for_other_policies(policy, ways, evidence.spec),
        effort=thorough_effort(evidence.spec),
        uses=uses,
        # The navigator's commands are what the motors should do, so no gain may be laid over them.
        profile=NEUTRAL,
        details={"route": route, "response": response.describe(), **findings},
        pictures={way.trial_id: account.picture_of(way, hints[way.trial_id]) for way in ways},
        summary=f"Learned from {account.describe_trials(ways)}. Route: {route}. "
        f"The rig's response: {response.describe()}. "
        f"The child follows {findings['good trials followed']} good trials, and advances on "
        f"{findings['walls advanced on']} views of bare wall.",
    )


def _choose(trials: Sequence[Trial]) -> tuple[list[Trial], list[Use]]:
    """The newest of each sort in turn, until there are enough; and what became of the rest."""
    sorts: dict[str, list[Trial]] = {sort: [] for sort in ("drive", "rescued trial", "successful trial")}
    for trial in reversed(trials):
        sorts.setdefault(account.sort_of(trial), []).append(trial)
    chosen: list[Trial] = []
    uses, frames = [], 0
    for trial in filter(None, chain(*zip_longest(*sorts.values()))):
        if frames >= MOST_FRAMES or len(chosen) >= MOST_TRIALS:
            uses.append(Use(trial.id, "unused", "there were enough newer trials of its sort"))
        elif (count := len(frame_numbers(trial))) < MIN_FRAMES:
            uses.append(Use(trial.id, "unused", "the scope hardly moved", warning=True))
        else:
            chosen.append(trial)
            frames += count
    if not chosen:
        raise NoBetter("the scope hardly moved in any trial. Drive the route once with `endorsi teleop`.")
    return chosen, uses


def _check_route(evidence: Evidence, ways: Sequence[Way], showing: Sequence[Way], must_stop: bool) -> None:
    if not evidence.trials and not any(way.shows_a_route and not way.put_right for way in ways):
        raise NoBetter(
            f"no drive is labelled S and goes in by {MIN_ROUTE_MM:.0f} mm or more, so none shows a "
            "route. Drive there with `endorsi teleop`, and label it S."
        )
    if must_stop and all(way.put_right for way in showing):
        raise NoBetter(
            "no trial here shows the parent's route to its end, so a child would forget it. "
            "Bring the first drive into this workspace, or drive the route again with `endorsi teleop`."
        )


def _check_news(evidence: Evidence, ways: Sequence[Way], showing: Sequence[Way]) -> None:
    """A navigator already sees the ways on. What a bare failure cannot tell it is which to take."""
    new = {trial.id for trial in [*evidence.trials, *evidence.drives]} - set(evidence.learned_from)
    # Of wrong turns alone, only the one that got furthest says anything new.
    routed = showing[:1] if showing and showing[0].put_right else showing
    vouched = [way for way in ways if way.journey.succeeded or way.journey.click]
    if not any(way.trial_id in new for way in [*routed, *vouched]):
        raise NoBetter(
            "every trial failed, and none says what would have been right, so a child would be no better. "
            "Take over and bring a trial to its goal, click on the right opening when you label one, or "
            "drive the route once with `endorsi teleop`."
        )


def _showing_a_route(ways: Sequence[Way]) -> list[Way]:
    """The ways that show the route, the spine first. Where hints chose at each fork, there is no route."""
    showing = [way for way in ways if way.shows_a_route]
    leading = [way for way in showing if way.journey.trial.by_hand] or showing
    if 2 * sum(way.journey.guided for way in leading) > len(leading):
        return []

    def rank(way: Way) -> tuple[float, ...]:
        journey = way.journey
        depth_mm = journey.inserted_mm[-1] * way.put_right
        return (
            not journey.succeeded,
            way.put_right,
            -depth_mm,
            not journey.trial.by_hand,
            journey.trial.assisted,
        )

    return sorted(showing, key=rank)


def _own_walls(rng: np.random.Generator, views: Views) -> Tensor:
    """Pieces of bare wall, cut from the lab's own frames."""
    crops = (
        wall_crop(resize(views.pictures[row].numpy(), FRAME_SIDE), rng)
        for row in rng.integers(len(views.pictures), size=OWN_WALLS)
    )
    return _small([crop for crop in crops if crop is not None])


def _small(frames: Sequence[Image]) -> Tensor:
    small = np.array([resize(frame, SIDE_PX) for frame in frames], np.uint8)
    return torch.from_numpy(small.reshape(-1, SIDE_PX, SIDE_PX, 3))


def _for_other_policies(policy: Policy, ways: Sequence[Way], spec: PolicySpec) -> Draw:
    """The navigator's commands on the trials' frames, made only if another architecture is taught."""

    @cache
    def samples() -> Samples:
        parts = []
        for way in ways:
            rows = evenly(len(way.journey), FRAMES_FOR_OTHERS)
            frames = way.journey.trial.frames(way.journey.numbers[rows], spec)
            parts.append(Samples.of(frames, rehearse(policy, way).commands[rows], spec.roles))
        return join(parts)

    return lambda rng, count: samples().draw(rng, count)
