"""What a recipe is: evidence in, a lesson out. One update then teaches any lesson to any policy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from endorsi.errors import Refusal
from endorsi.evidence.candidates import Profile
from endorsi.evidence.datasets import Dataset
from endorsi.evidence.lessons import Use as Use
from endorsi.research.evolution.trial import Trial
from endorsi.robot.robot import Robot
from endorsi.runtime import interfaces
from endorsi.training.policies import fit
from endorsi.training.samples import Draw, batches
from endorsi_models.policy import Policy
from endorsi_models.presets import preset
from endorsi_models.spec import PolicySpec
from endorsi_models.training import TrainSettings

THOROUGH_STEPS = 2000


class NoBetter(Refusal):
    """The trials would give a child that is no better than its parent, so none is made."""


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """All that a recipe may use. The trials are eligible and match their seals."""

    spec: PolicySpec
    generation: int  # the one to be made: 2 from Gen1's trials
    trials: Sequence[Trial]  # the parent's own
    earlier: Sequence[Trial] = ()  # its ancestors', oldest first
    drives: Sequence[Trial] = ()  # by a person, oldest first
    sources: Sequence[Dataset] = ()  # what the lineage first learned from
    policy: Policy | None = None  # the parent's, if it has one
    learned_from: Sequence[str] = ()  # the ids of the trials that the parent has already learned from
    # For a recipe that trains a policy of its own. With no steps, it chooses.
    seed: int = 0
    steps: int | None = None

    @property
    def robot(self) -> Robot:
        """Whose axes and units the trials' commands, and so the child's, are in."""
        return [*self.drives, *self.trials][-1].robot

    @property
    def all_trials(self) -> list[Trial]:
        return [*self.earlier, *self.trials]


@dataclass(frozen=True, kw_only=True)
class Effort:
    """How hard a lesson is trained."""

    training: TrainSettings
    batch_size: int
    # If set, this many samples are drawn once and used again, so that a large encoder's cache serves them.
    pool: int | None = None

    def adjusted(self, steps: int | None, seed: int, gpu: bool = False) -> "Effort":
        training = replace(
            self.training, steps=steps or self.training.steps, seed=seed, device="cuda" if gpu else "cpu"
        )
        return replace(self, training=training)


def thorough_effort(spec: PolicySpec) -> Effort:
    """Every layer that the policy's own preset trains, at that preset's rates."""
    usual = preset(spec.kind, spec.size, spec.scale, spec.roles)
    training = replace(usual.settings, steps=usual.settings.steps if usual.max_frames else THOROUGH_STEPS)
    return Effort(training=training, batch_size=usual.batch_size, pool=usual.max_frames)


@dataclass(frozen=True, kw_only=True)
class Lesson:
    """What a recipe hands back: samples, how to train on them, and what became of each trial."""

    draw: Draw | None  # None when the trials teach nothing, so the weights stay
    effort: Effort
    uses: Sequence[Use] = ()
    profile: Profile | None = None  # None keeps the parent's, as does an instruction of None
    instruction: str | None = None
    details: Mapping[str, object] = field(default_factory=dict)  # short facts for the manifest
    pictures: Mapping[str, bytes] = field(default_factory=dict)  # JPEG, by trial id
    summary: str = ""  # what was learned, in a few sentences
    # A policy that the recipe has trained itself, and its losses. It is then the child, and `draw` serves
    # whoever wants another architecture to learn the same.
    policy: Policy | None = None
    losses: Sequence[float] = ()

    @property
    def settings(self) -> dict[str, Any]:
        """The keys of the parent's manifest that the child changes."""
        return {key: value for key in ("profile", "instruction") if (value := getattr(self, key))}


Recipe = interfaces.Recipe[Evidence, Lesson]


def teach(policy: Policy, lesson: Lesson, label: str, checkpoint: Path | None = None) -> list[float]:
    """Update `policy` in place, and return each step's loss. Its normalisation never changes."""
    if lesson.policy and lesson.policy.spec.kind == policy.spec.kind:
        policy.load_state_dict(lesson.policy.state_dict())
        return list(lesson.losses)
    draw, effort = lesson.draw, lesson.effort
    if draw is None:
        return []
    if effort.pool:
        draw = draw(np.random.default_rng(effort.training.seed), effort.pool).draw
    instructed = policy.instructed(lesson.instruction or "")
    return fit(instructed, batches(draw, effort.batch_size), effort.training, label, checkpoint)
