"""Lineages grown on the twin. Each step first looks for what an earlier, interrupted run has left."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby

import msgspec

from endorsi.errors import Refusal
from endorsi.evidence.authorisations import attempts_left, authorise
from endorsi.evidence.candidates import Candidate, Profile, freeze, frozen_names, load_candidate, revise
from endorsi.evidence.datasets import dataset_names
from endorsi.evidence.recordings import seal_interrupted
from endorsi.evidence.selection import select_trials
from endorsi.evidence.trials import TrialEntry
from endorsi.evidence.workspace import Workspace
from endorsi.research.evolution.gen1 import gen1_preset, make_gen1
from endorsi.research.evolution.lineage import Options, evolve
from endorsi.research.evolution.profiles import HIGH_GAIN
from endorsi.research.evolution.recipe import NoBetter
from endorsi.research.evolution.recipes import RECIPES
from endorsi.research.evolution.sources import Sources, find_sources
from endorsi.robot.rigs import twin_rig
from endorsi.twin.seeds import Seeds
from endorsi.twin.simulators import describe_scene
from endorsi.twin.sources import PAPER_EPISODES, SKILLS, collect
from endorsi.twin.trials import run_trials

SCENE = "plate"
GENERATIONS = 4


class Sizes(msgspec.Struct, frozen=True, kw_only=True):
    trials: int = 21  # a generation
    episodes: int = PAPER_EPISODES  # of each source task
    steps: int | None = None  # of every training run; None leaves it to each recipe
    time_limit_s: float = 30.0  # an operator ends a stalled attempt long before the rig's 180 s


@dataclass(frozen=True, kw_only=True)
class TwinLineage:
    workspace: Workspace
    operator: str  # who authorises the trials
    sizes: Sizes
    seed: int = 0
    physics: Mapping[str, float] = field(default_factory=dict)  # the twin's `--set` keys
    jobs: int | None = None

    def gen1(self, name: str) -> Candidate:
        sources = self._sources()
        if frozen := self._frozen(name):
            return frozen
        usual = gen1_preset(sources)
        settings = replace(usual.settings, seed=self.seed, steps=self.sizes.steps or usual.settings.steps)
        # At its best, so that the recipes which can only imitate have successes to imitate.
        return make_gen1(self.workspace, name, sources, replace(usual, settings=settings), profile=HIGH_GAIN)

    def sibling(self, candidate: Candidate, profile: Profile, name: str) -> Candidate:
        """The same weights under another profile. It is no child, so it inherits no trials."""
        manifest = msgspec.structs.replace(candidate.manifest, name=name, profile=profile)
        return self._frozen(name) or freeze(self.workspace, manifest, candidate.paths())

    def child(self, parent: Candidate, recipe: str, name: str) -> Candidate:
        """Runs the parent's trials on the plate, and evolves it from them."""
        if not self._frozen(name):
            self.attempts(parent)
        return self.evolved(parent, recipe, name, self._scene)

    def evolved(
        self, parent: Candidate | None, recipe: str, name: str, scene: str | None = None
    ) -> Candidate:
        """The child of the trials so far, or the parent again if the recipe finds nothing better."""
        if frozen := self._frozen(name):
            return frozen
        options = Options(seed=self.seed, steps=self.sizes.steps, kind="twin", scene=scene)
        try:
            evolved = evolve(self.workspace, parent, RECIPES[recipe], name, options)
        except NoBetter as refusal:
            if parent is None:
                raise
            print(f"Warning: {name} is {parent.name} again: {refusal}", file=sys.stderr)
            details = parent.manifest.details | {"generation": parent.manifest.details["generation"] + 1}
            return revise(self.workspace, parent, name, details=details)
        print(f"{name}: {evolved.summary}", file=sys.stderr)
        for warning in evolved.warnings:
            print(f"Warning: {warning}", file=sys.stderr)
        return evolved.child

    def attempts(self, candidate: Candidate) -> list[TrialEntry]:
        """The candidate's authorised trials. Every lineage meets the same ones at the same generation."""
        seal_interrupted(self.workspace)
        first = (candidate.manifest.details["generation"] - 1) * self.sizes.trials
        numbers = Seeds("training", self.seed, self.sizes.trials, first).numbers()
        made = {entry.arming.conditions.seed for entry in self._recorded(candidate)}
        lacking = len(set(numbers) - made) - attempts_left(self.workspace, candidate, twin_rig())
        if lacking > 0:
            authorise(self.workspace, candidate, twin_rig(), lacking, self.operator)
        for is_made, group in groupby(numbers, made.__contains__):
            if not is_made:
                run = list(group)
                seeds = Seeds("training", self.seed, len(run), first + numbers.index(run[0]))
                run_trials(
                    candidate,
                    SCENE,
                    seeds,
                    self.physics,
                    record=self.workspace,
                    jobs=self.jobs,
                    time_limit_s=self.sizes.time_limit_s,
                )
        return [entry for entry in self._recorded(candidate) if entry.arming.conditions.seed in numbers]

    def _sources(self) -> Sources:
        """The twin's two source datasets, collected now if the workspace lacks them."""
        for scene, skill in SKILLS.items():
            if skill.task not in dataset_names(self.workspace):
                collect(self.workspace, scene, episodes=self.sizes.episodes, jobs=self.jobs)
        sources = find_sources(self.workspace, SKILLS["stomach"].task, SKILLS["colon"].task)
        for dataset in (sources.tracking, sources.navigation):
            episodes = len(dataset.manifest.episodes)
            if dataset.manifest.source == "twin" and episodes != self.sizes.episodes:
                raise Refusal(
                    f"dataset {dataset.name} has {episodes} episodes, not {self.sizes.episodes}. "
                    f"Use it with --episodes {episodes}, or start in a new workspace."
                )
        return sources

    @property
    def _scene(self) -> str:
        return describe_scene(SCENE, self.physics)

    def _recorded(self, candidate: Candidate) -> list[TrialEntry]:
        trials = select_trials(self.workspace, candidate=candidate.digest, kind="twin", counting=True)
        return [trial for trial in trials if trial.arming.conditions.scene == self._scene]

    def _frozen(self, name: str) -> Candidate | None:
        return load_candidate(self.workspace, name) if name in frozen_names(self.workspace).values() else None
