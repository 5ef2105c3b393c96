"""Trains the starter's eye from nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from endorsi.research.evolution.starter.lumens import PLACES, STRAYS, Lumen, draw_group, draw_walls
from endorsi.research.evolution.starter.panels import draw_panel_shots
from endorsi.research.evolution.starter.shots import as_views
from endorsi.research.evolution.starter.tubes import forking_tube, winding_tube
from endorsi.training.disguises import Disguises
from endorsi.training.perceiving import ViewSource, last_layers, teach_eye, temptation
from endorsi.training.views import Views, joined
from endorsi.training.walls import invented_walls
from endorsi.twin.anatomy.airways import bronchial_tree
from endorsi.twin.anatomy.colon import colon
from endorsi.twin.seeds import Seeds
from endorsi.twin.workers import spread
from endorsi_models.navigator.perception import SIDE_PX
from endorsi_models.policy import Policy

LEARNING_RATE, HARDENING_RATE = 2e-3, 4e-4
GROUPS, PANELS, WALLS, HARD_WALLS = 4, 12, 16, 8  # in a batch
HARDENING_SHARE = 1 / 18  # of the teaching steps, added after them
SIFTED_A_STEP, KEPT_A_STEP = 60, 2  # invented walls
STEPS_AN_ANATOMY = 200
GROUPS_AN_ANATOMY, PANELS_AN_ANATOMY, SHOTS_A_PANEL, WALLS_AN_ANATOMY = 100, 8, 40, 250
# Of anatomy, in turn.
KINDS = ("airway", "forks", "airway", "colon", "airway", "forks", "airway", "tube", "airway", "forks")


@dataclass(frozen=True)
class Gallery:
    """The rendered views that the eye learns from."""

    lumens: Views  # whole groups, one after another
    closeness: Tensor  # [groups, PLACES, PLACES]
    panels: Views
    walls: Views


def render(seed: int, anatomies: int) -> Gallery:
    # The source stream, so that no anatomy here is ever evaluated on.
    parts = spread(_render, Seeds("source", seed, anatomies).numbers(), None, "Rendering")
    return Gallery(
        lumens=joined([part.lumens for part in parts]),
        closeness=torch.cat([part.closeness for part in parts]),
        panels=joined([part.panels for part in parts]),
        walls=joined([part.walls for part in parts]),
    )


def _render(numbers: Sequence[int]) -> list[Gallery]:
    return [_render_anatomy(number) for number in numbers]


def _render_anatomy(number: int) -> Gallery:
    rng = np.random.default_rng(number)
    pair = _specimens(rng, number)
    groups = []
    for _ in range(GROUPS_AN_ANATOMY):
        first, second = rng.integers(2, size=2)
        groups.append(draw_group(rng, pair[first], pair[second]))
    panels = [shot for _ in range(PANELS_AN_ANATOMY) for shot in draw_panel_shots(rng, SHOTS_A_PANEL)]
    invented = Views.of(torch.from_numpy(invented_walls(rng, WALLS_AN_ANATOMY, SIDE_PX)), open=0.0)
    return Gallery(
        lumens=as_views([shot for group in groups for shot in group.shots]),
        closeness=torch.from_numpy(np.stack([group.closeness for group in groups])).float(),
        panels=as_views(panels),
        walls=joined([invented, as_views(draw_walls(rng, pair[0], WALLS_AN_ANATOMY))]),
    )


def _specimens(rng: np.random.Generator, number: int) -> list[Lumen]:
    kind = KINDS[number % len(KINDS)]
    if kind == "forks":
        return [Lumen(forking_tube(number, rng)) for _ in range(2)]
    if kind != "airway":
        return [Lumen(colon(number) if kind == "colon" else winding_tube(rng))] * 2
    # One seed at two varieties gives the same branches, at other angles and lengths.
    variety = rng.uniform(1.5, 3)
    return [Lumen(bronchial_tree(number, each)) for each in (variety, variety - rng.uniform(0.7, 1.5))]


def teach(policy: Policy, gallery: Gallery, steps: int, seed: int) -> list[float]:
    source = _batches(gallery, seed)
    return teach_eye(
        policy,
        policy.parameters(),
        source,
        steps=steps,
        learning_rate=LEARNING_RATE,
        seed=seed,
        label="Learning",
    )


def harden(policy: Policy, gallery: Gallery, steps: int, seed: int) -> list[float]:
    """Goes on teaching, with the walls that still look most like a way on added to each batch."""
    rng = np.random.default_rng([seed, steps])
    walls = torch.from_numpy(invented_walls(rng, steps * SIFTED_A_STEP, SIDE_PX))
    worst = np.argsort(-temptation(policy, walls))[: steps * KEPT_A_STEP]
    source = _batches(gallery, seed, Views.of(walls[worst], open=0.0))
    return teach_eye(
        policy,
        last_layers(policy),
        source,
        steps=steps,
        learning_rate=HARDENING_RATE,
        seed=seed + 1,
        label="Hardening",
    )


def _batches(gallery: Gallery, seed: int, hard_walls: Views | None = None) -> ViewSource:
    disguised = Disguises(np.random.default_rng(seed), SIDE_PX)
    size = 2 * PLACES + STRAYS

    def source(rng: np.random.Generator) -> tuple[Views, Tensor]:
        groups = torch.from_numpy(rng.choice(len(gallery.closeness), GROUPS, replace=False))
        rows = groups[:, None] * size + torch.arange(size)
        order = torch.cat([part.flatten() for part in torch.split(rows, [PLACES, PLACES, STRAYS], 1)])
        parts = [
            gallery.lumens.take(order),
            gallery.panels.drawn(rng, PANELS),
            gallery.walls.drawn(rng, WALLS),
        ]
        if hard_walls is not None:
            parts.append(hard_walls.drawn(rng, HARD_WALLS))
        views = joined(parts).flipped(*(rng.random(3) < 0.5).tolist())
        closeness = torch.block_diag(*gallery.closeness[groups])  # type: ignore[no-untyped-call]
        return views._replace(pictures=disguised(views.pictures)), closeness

    return source
