"""Gen1: an insertion policy from tracking and navigation alone (the paper's Supplementary Note 5)."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from endorsi.errors import Refusal
from endorsi.evidence.candidates import Candidate, Manifest, Profile, check_new_name
from endorsi.evidence.video import Image
from endorsi.evidence.workspace import Workspace
from endorsi.research.evolution.profiles import NEUTRAL, TRACKING_SCALES
from endorsi.research.evolution.recipe import Effort, Lesson, teach
from endorsi.research.evolution.sources import ALIGNED_BENDING, Skill, Sources
from endorsi.training.augment import (
    flipped,
    glinting,
    masked,
    recoloured,
    some_wall,
    with_invented_past,
    with_opening,
)
from endorsi.training.braking import freeze_braked
from endorsi.training.samples import Commands, Draw, Samples, mix
from endorsi_models import instructions
from endorsi_models.policy import build
from endorsi_models.presets import Preset, preset
from endorsi_models.spec import Kind, PolicySpec, Size

RETAINED, COMPOSED, STOP_PROXIES = 0.7, 0.2, 0.1
# Normalised bending above this, with no advance, is a hard correction.
HARD_CORRECTION = 0.7
# The small policy aims as well at this size as at its preset's, and trains half as fast again.
SMALL_SIDE_PX = 64
SMALL_STEPS = 1000
# A tracked target may have any colour, but a lumen is always dark.
TRACKING_MIXING, NAVIGATION_MIXING = 0.9, 0.25
# The source tasks alone would teach a turn towards any shadow, so this share of all samples is invented.
INVENTED = 0.5
# Of those, this share has no opening, and is not steered at. The rest need about this normalised bending.
BARE, INVENTED_BENDING_SD = 0.1, (0.15, 0.5)


def gen1_preset(sources: Sources, kind: Kind = "v2", size: Size = "small") -> Preset:
    """Gen1's policy and training. It proposes in the units of the navigation task, whose scope inserts."""
    chosen = preset(kind, size, sources.navigation.manifest.scales, sources.robot.roles)
    if size == "small" and kind != "vla":
        spec = msgspec.structs.replace(chosen.spec, side_px=SMALL_SIDE_PX)
        return replace(chosen, spec=spec, settings=replace(chosen.settings, steps=SMALL_STEPS))
    return chosen


def make_gen1(
    workspace: Workspace,
    name: str,
    sources: Sources,
    chosen: Preset,
    checkpoint: Path | None = None,
    profile: Profile = NEUTRAL,
    details: Mapping[str, object] | None = None,
) -> Candidate:
    check_new_name(workspace, name)
    policy = build(chosen.spec, chosen.settings.seed)
    effort = Effort(training=chosen.settings, batch_size=chosen.batch_size, pool=chosen.max_frames)
    losses = teach(policy, Lesson(draw=mixture(sources, chosen.spec), effort=effort), name, checkpoint)
    tracking = sources.tracking.manifest
    manifest = Manifest(
        name=name,
        robot=sources.robot,
        instruction=instructions.DEPLOYMENT[0],
        profile=profile,
        recipe="gen1",
        datasets={dataset.name: dataset.digest for dataset in (sources.tracking, sources.navigation)},
        details={
            **(details or {}),
            "generation": 1,
            "mixture": f"{RETAINED:.0%} retained, {COMPOSED:.0%} composed, {STOP_PROXIES:.0%} stop proxies",
            "invented": INVENTED,
            "steps": len(losses),
            "seed": chosen.settings.seed,
            TRACKING_SCALES: sources.robot.by_axis(tracking.robot.by_role(tracking.scales)).tolist(),
        },
    )
    return freeze_braked(workspace, policy, manifest, losses)


def mixture(sources: Sources, spec: PolicySpec, invented: float = INVENTED) -> Draw:
    tracking = Skill(sources.tracking, spec.side_px, sources.robot)
    navigation = Skill(sources.navigation, spec.side_px)
    advances = navigation.aligned_advances
    if not len(advances):
        raise Refusal(
            f"dataset {navigation.name} never advances with little bending. Use a navigation dataset."
        )
    # The paper's forward command: the mean over the quarter of navigation that bends least.
    advance = float(navigation.insertion[navigation.bending <= np.quantile(navigation.bending, 0.25)].mean())
    aligned = np.flatnonzero(tracking.bending < ALIGNED_BENDING)
    far_off = np.flatnonzero(tracking.bending > HARD_CORRECTION)
    previous = navigation.split.window(np.arange(len(navigation.split)), -1)[:, 0]
    was_advancing = navigation.advancing[previous]
    halts = np.flatnonzero(~navigation.advancing & (was_advancing | (navigation.bending > HARD_CORRECTION)))

    track = _Part(tracking, spec, TRACKING_MIXING)
    navigate = _Part(navigation, spec, NAVIGATION_MIXING)
    parts = [
        (RETAINED / 2, track.retained(instructions.TRACKING)),
        (RETAINED / 2, navigate.retained(instructions.NAVIGATION)),
    ]
    for share, part, steps, forward in (
        (COMPOSED, track, aligned, advance),
        (COMPOSED, navigate, advances, advance),
        (STOP_PROXIES, track, far_off, 0.0),
        (STOP_PROXIES, navigate, halts, 0.0),
    ):
        if len(steps):
            parts.append((share / 2, part.inserting(steps, forward)))
    return mix((1 - invented, mix(*parts)), (invented, partial(_invented, spec, advance)))


def _invented(spec: PolicySpec, advance: float, rng: np.random.Generator, count: int) -> Samples:
    """Openings painted on walls of any look, under the same rule: steer there, and advance once aligned."""
    bare = rng.random(count) < BARE
    bends = rng.normal(0, rng.choice(INVENTED_BENDING_SD, (count, 1)), (count, 2)).clip(-1, 1)
    bends *= ~bare[:, None] * [role in spec.roles for role in ("bend_up", "bend_left")]
    walls = (some_wall(rng, spec.side_px) for _ in range(count))
    pictures = [w if b else with_opening(rng, w, bend) for w, b, bend in zip(walls, bare, bends, strict=True)]
    forward = np.interp(np.abs(bends).max(axis=1), (ALIGNED_BENDING, HARD_CORRECTION), (advance, 0))
    by_role = {"insert": forward, "bend_up": bends[:, 0], "bend_left": bends[:, 1], "roll": np.zeros(count)}
    commands = np.stack([by_role[role] for role in spec.roles], axis=1)
    samples = _filmed(rng, spec, np.stack(pictures), commands)
    # Whether to advance with no opening in view is for the brake to say: the tip may be passing through one.
    samples.weights[bare, spec.roles.index("insert")] = 0
    if spec.instruction:
        samples.instructions[:] = rng.choice(instructions.INSERTION, count).tolist()
    return samples


def _filmed(rng: np.random.Generator, spec: PolicySpec, pictures: Image, targets: Commands) -> Samples:
    """Samples of these pictures through any scope, and any way round. `targets` are normalised."""
    frames = masked(rng, glinting(rng, with_invented_past(rng, pictures, spec.frames)))
    return flipped(rng, Samples.of(frames, targets * spec.scale, spec.roles))


class _Part:
    """Samples from one source task, in the policy's units."""

    def __init__(self, skill: Skill, spec: PolicySpec, mixing: float) -> None:
        self._skill, self._spec, self._mixing = skill, spec, mixing
        self._insert = spec.roles.index("insert")

    def retained(self, instruction: str) -> Draw:
        def draw(rng: np.random.Generator, count: int) -> Samples:
            samples = self._samples(rng, rng.integers(len(self._skill.split), size=count))
            if self._spec.instruction:
                samples.instructions[:] = instruction
            else:
                # The source tasks mostly stand still, and only an instruction can tell them from insertion.
                samples.weights[:, self._insert] = 0
            return samples

        return draw

    def inserting(self, steps: NDArray[np.int64], forward: float) -> Draw:
        """These steps as insertion: their own steering, under a normalised `forward` target."""

        def draw(rng: np.random.Generator, count: int) -> Samples:
            samples = self._samples(rng, rng.choice(steps, count))
            samples.chunks[:, :, self._insert] = forward * self._spec.scale[self._insert]
            if self._spec.instruction:
                samples.instructions[:] = rng.choice(instructions.INSERTION, count).tolist()
            return samples

        return draw

    def _samples(self, rng: np.random.Generator, steps: NDArray[np.int64]) -> Samples:
        pictures = self._skill.pictures(steps)
        # A pretrained backbone already sees past colour, and was never shown such pictures.
        if self._spec.kind != "vla":
            pictures = recoloured(rng, pictures, mixing=self._mixing, shading=1.0)
        return _filmed(rng, self._spec, pictures, self._skill.chunks(steps))
