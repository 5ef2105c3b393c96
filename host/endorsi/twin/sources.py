"""Source demonstrations: scripted operators track a target in `stomach` and navigate `colon`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from endorsi.evidence.datasets import Dataset, Description, Draft, load_dataset, new_dataset
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rigs import twin_rig
from endorsi.runtime.virtual import unguarded
from endorsi.twin.operators import ColonDemonstrator, Demonstrator, StomachDemonstrator
from endorsi.twin.scenes import SOURCES, find_setup
from endorsi.twin.seeds import Seeds
from endorsi.twin.settings import TICK_S
from endorsi.twin.workers import spread
from endorsi.twin.world import World

PAPER_EPISODES = 100


@dataclass(frozen=True)
class Skill:
    task: str
    instruction: str
    operator: type[Demonstrator]
    paper_frames: int  # in all of the paper's episodes
    has_target: bool


SKILLS = {
    "stomach": Skill("tracking", "track the target", StomachDemonstrator, 12_710, has_target=True),
    "colon": Skill("navigation", "navigate through the lumen", ColonDemonstrator, 16_534, has_target=False),
}


@dataclass(frozen=True)
class _Episode:
    order: int
    seed: int
    frames: int


def collect(
    workspace: Workspace,
    scene: str,
    name: str | None = None,
    episodes: int = PAPER_EPISODES,
    seed: int = 0,
    jobs: int | None = None,
) -> Dataset:
    """Write a dataset of demonstrations, named after its task unless `name` is given."""
    setup = find_setup(scene, {}, SOURCES)
    skill = SKILLS[scene]
    seeds = Seeds("source", seed, episodes).numbers()
    lengths = episode_lengths(skill, episodes, seed)
    plan = [_Episode(order, number, lengths[order]) for order, number in enumerate(seeds)]
    description = Description(
        name=name or skill.task,
        task=skill.task,
        platform=setup.platform,
        instruction=skill.instruction,
        source="twin",
        details={"scene": scene, "seed": seed, "operator": "scripted"},
    )
    with new_dataset(workspace, description) as draft:
        spread(lambda batch: _record(draft, scene, batch), plan, jobs, f"{skill.task} episodes")
    return load_dataset(workspace, description.name)


def episode_lengths(skill: Skill, episodes: int, seed: int) -> list[int]:
    """They vary by up to 40% about the paper's mean, and 100 of them add up to its total."""
    ends = np.cumsum(np.random.default_rng(seed).uniform(0.6, 1.4, episodes))
    total = skill.paper_frames * episodes / PAPER_EPISODES
    return [int(length) for length in np.diff(np.rint(ends / ends[-1] * total), prepend=0)]


def _record(draft: Draft, scene: str, episodes: Sequence[_Episode]) -> list[int]:
    setup, skill = SOURCES[scene], SKILLS[scene]
    rig = twin_rig(setup.platform)
    for episode in episodes:
        world = World(setup, episode.seed)
        with (
            unguarded(rig, skill.operator(world), seed=episode.seed).armed() as session,
            draft.episode(episode.order, source=f"{scene}, seed {episode.seed}") as writer,
        ):
            # The first tick only arms the board.
            world.step(session.tick(world.capture()))
            for frame in range(episode.frames):
                pixels = world.capture()
                extras = {"target_box": _target_box(world)} if skill.has_target else {}
                world.step(session.tick(pixels))
                executed = rig.robot.by_axis(session.records[-1]["limited"][0])
                writer.add(pixels, frame * TICK_S, executed, **extras)
    return [episode.frames for episode in episodes]


def _target_box(world: World) -> list[float]:
    """Left, top, right and bottom, as shares of the frame; NaN when the target is out of it."""
    centre, radius_mm = world.scene.target(world.tip_z)
    seen = world.scope.pose.seen(centre)
    if not world.camera.sees(seen, radius_mm):
        return [np.nan] * 4
    right, down, ahead = seen
    corners = [world.camera.project((right + side, down + side, ahead)) for side in (-radius_mm, radius_mm)]
    return [min(max((value + 1) / 2, 0), 1) for corner in corners for value in corner]
