"""Accustoms the eye to a lab's own scene: the ways that its trials took, and walls at which to stop."""

import math

import numpy as np
import torch
from torch import Tensor

from endorsi.research.evolution.hindsight.ways import Way
from endorsi.training.disguises import Disguises
from endorsi.training.perceiving import last_layers, navigator_of, teach_eye, temptation
from endorsi.training.views import Views, joined
from endorsi.training.walls import invented_walls
from endorsi_models.navigator.passage import NEAR_SIZE
from endorsi_models.navigator.perception import SIDE_PX, peaks
from endorsi_models.navigator.steering import PEAK_SD
from endorsi_models.policy import Policy

STEPS, LEARNING_RATE = 250, 4e-4
WAYS, RELINED, WALLS = 44, 14, 20  # in a batch
INVENTED_WALLS, EVERY_WALL = 1500, 0.05
SURE = 0.8  # the eye's own chance of a way on, above which nobody need vouch for it
# A policy may have pushed on blindly, so its word counts only where the eye half agrees.
DOUBTFUL = 0.2
# Through an opening in a panel, the last frames show whatever lies behind it.
LAST_MM = 10.0
SHIFT_SD, MOST_ZOOM = 0.12, 1.25


def labelled(policy: Policy, way: Way, hints: Tensor) -> Views:
    """The frames in which a way on is known, each with that way, and with the other that the eye sees."""
    journey, seen = way.journey, way.seen
    chance = seen.open.sigmoid().numpy()
    sure, went_right = chance > SURE, journey.on_the_way & journey.succeeded
    before_the_end = journey.inserted_mm < journey.inserted_mm[-1] - LAST_MM
    vouched = (journey.by_hand | (chance > DOUBTFUL)) & before_the_end
    known = sure | (journey.advancing & went_right & vouched)
    if journey.click:
        known[journey.click[0]] = True
    steering = navigator_of(policy).steering
    # Where this trial went wrong, the route's hint says where it should have gone.
    keeps_its_aim = torch.from_numpy(went_right)[:, None] | (hints.norm(dim=1, keepdim=True) == 0)
    aims = torch.where(keeps_its_aim, way.aims, steering.aim(seen.hinted(hints)))
    other = torch.where(torch.from_numpy(sure)[:, None], steering.aim(seen.hinted(-hints)), aims)
    both = torch.stack([aims, other], 1)
    # Where a trial went through the opening that the eye sees in a panel, the eye knows its centre best.
    # It misplaces a near one, though, and must not learn that.
    centres, sizes = steering.aim(seen.ways), seen.size.exp()
    at_panel = (seen.free > 0) & torch.from_numpy(sure) & ((aims - centres).norm(dim=1) < sizes)
    centres[sizes > NEAR_SIZE] = math.nan
    main = (peaks(both, PEAK_SD) @ (seen.ways + seen.main).softmax(1)[..., None])[..., 0] + 1e-9
    views = Views.of(
        journey.pictures,
        aims=torch.where(at_panel[:, None, None], centres[:, None], both),
        hints=torch.stack([hints, -hints], 1),
        main=main[:, 0] / main.sum(1),
        open=1.0,
        free=seen.free.sigmoid(),
        size=seen.size,
        room=seen.room,
    )
    return views.take(torch.from_numpy(known))


def tune(policy: Policy, views: Views, own_walls: Tensor, steps: int, seed: int) -> list[float]:
    rng = np.random.default_rng(seed)
    disguised = Disguises(rng, SIDE_PX)
    invented = torch.from_numpy(invented_walls(rng, INVENTED_WALLS, SIDE_PX))
    walls = Views.of(torch.cat([invented, own_walls]), open=0.0)
    tempting = temptation(policy, walls.pictures) + EVERY_WALL
    tempting[len(invented) :] *= 2

    def source(rng: np.random.Generator) -> tuple[Views, None]:
        ways = views.drawn(rng, WAYS).moved(
            torch.from_numpy(rng.uniform(0, 360, WAYS)).float(),
            torch.from_numpy(rng.uniform(1, MOST_ZOOM, WAYS)).float(),
            torch.from_numpy(rng.normal(0, SHIFT_SD, (WAYS, 2))).float(),
        )
        linings = invented[rng.integers(len(invented), size=RELINED)]
        ways.pictures[:RELINED] = _relined(ways.pictures[:RELINED], linings)
        stops = walls.take(torch.from_numpy(rng.choice(len(tempting), WALLS, p=tempting / tempting.sum())))
        batch = joined([ways, stops]).flipped(*(rng.random(3) < 0.5).tolist())
        return batch._replace(pictures=disguised(batch.pictures)), None

    return teach_eye(
        policy,
        last_layers(policy),
        source,
        steps=steps,
        learning_rate=LEARNING_RATE,
        seed=seed,
        label="Learning",
    )


def _relined(pictures: Tensor, walls: Tensor) -> Tensor:
    """Each picture's light and shade, on a wall's tissue. Were strange tissue seen only on walls, the eye
    would learn to doubt every way on that is not lined like the lab's."""
    shade = pictures.mean(3, keepdim=True)
    return ((walls + 8.0) * shade / shade.mean((1, 2), keepdim=True).clamp(min=1)).clamp(max=255)
