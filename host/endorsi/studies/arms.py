"""One row of a study: a policy on a scene of the twin. Its trials are run once and kept."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median

import msgspec

from endorsi.analysis.proportions import format_rate
from endorsi.evidence.candidates import Candidate
from endorsi.evidence.files import digest_value, read_json, write_whole
from endorsi.evidence.outcomes import Outcome, wilson
from endorsi.evidence.workspace import Workspace
from endorsi.research.evolution.profiles import PROFILES, named_profile
from endorsi.studies.twin_lineage import SCENE
from endorsi.twin.judge import TIME_LIMIT_S
from endorsi.twin.policies import BUILT_INS
from endorsi.twin.seeds import Seeds
from endorsi.twin.trials import run_trials
from endorsi.twin.version import TWIN_VERSION

FOLDER = "studies/evolution"
# A rival's profile is chosen on this share of an arm's number of trials, from the tuning stream.
TUNING_SHARE = 0.15
# This many of an arm's timed-out trials are run again to the rig's own limit, to show what the cut hid.
FOLLOWED_UP = 5
COLUMNS = ("twin", "seed", "gen", "profile", "scene", "success", "% (95% CI)", "E", "median s", "timed out")


class Ending(msgspec.Struct, frozen=True, array_like=True):
    outcome: Outcome
    cause: str
    duration_s: float


@dataclass(frozen=True, kw_only=True)
class Arm:
    lineage: str
    training_seed: int | None
    generation: int | None
    profile: str | None
    digest: str | None
    scene: str
    trials: int
    success: int
    emergency: int
    ci_low: float
    ci_high: float
    median_success_s: float | None
    causes: dict[str, int]
    followed_up: int
    late_success: int  # of those followed up
    # S, F or E for each trial, in the order that every arm shares; one text for each specimen.
    outcomes: list[str]

    def row(self) -> tuple[object, ...]:
        timed_out = str(self.causes.get("time", 0))
        if self.followed_up:
            timed_out += f" ({self.late_success} of {self.followed_up} pass by {TIME_LIMIT_S:.0f} s)"
        who = (self.lineage, self.training_seed, self.generation, self.profile, self.scene)
        rate = (f"{self.success}/{self.trials}", format_rate(self.success, self.trials))
        return (*who, *rate, self.emergency, self.median_success_s, timed_out)


@dataclass(frozen=True)
class Evaluator:
    workspace: Workspace
    seed: int
    trials: int
    time_limit_s: float
    jobs: int | None

    def arm(
        self,
        policy: Candidate | str,
        lineage: str,
        scene: str,
        variants: Sequence[Mapping[str, float]] = ({},),
        profile: str | None = None,
    ) -> Arm:
        """A policy's row. `variants` are settings of the twin, which share its trials equally."""
        if isinstance(policy, Candidate) and profile:
            policy = _under(policy, profile)
        each = math.ceil(self.trials / len(variants))
        groups, timed_out = [], []
        for number, settings in enumerate(variants):
            seeds = Seeds("evaluation", self.seed, each, number * each)
            group = self._endings(policy, scene, settings, seeds, self.time_limit_s)
            groups.append(group)
            for trial, ending in enumerate(group, seeds.first):
                if ending.cause == "time":
                    timed_out.append((settings, replace(seeds, count=1, first=trial)))
        follow_ups = min(FOLLOWED_UP, self.trials // 10) if self.time_limit_s < TIME_LIMIT_S else 0
        late = [
            self._endings(policy, scene, settings, seeds, TIME_LIMIT_S)[0]
            for settings, seeds in timed_out[:follow_ups]
        ]
        endings = [ending for group in groups for ending in group]
        success_s = [ending.duration_s for ending in endings if ending.outcome == "S"]
        low, high = wilson(len(success_s), len(endings))
        candidate = policy if isinstance(policy, Candidate) else None
        return Arm(
            lineage=lineage,
            training_seed=candidate.manifest.details["seed"] if candidate else None,
            generation=candidate.manifest.details["generation"] if candidate else None,
            profile=_profile_name(candidate) if candidate else None,
            digest=candidate.digest if candidate else None,
            scene=scene,
            trials=len(endings),
            success=len(success_s),
            emergency=sum(ending.outcome == "E" for ending in endings),
            ci_low=low,
            ci_high=high,
            median_success_s=round(median(success_s), 2) if success_s else None,
            causes=dict(Counter(ending.cause for ending in endings)),
            followed_up=len(late),
            late_success=sum(ending.outcome == "S" for ending in late),
            outcomes=["".join(ending.outcome for ending in group) for group in groups],
        )

    def best_profile(self, candidate: Candidate) -> str:
        """The one with most successes on tuning seeds; in a tie, the candidate's own."""
        seeds = Seeds("tuning", self.seed, max(round(TUNING_SHARE * self.trials), 1))

        def merit(profile: str) -> tuple[int, bool]:
            endings = self._endings(_under(candidate, profile), SCENE, {}, seeds, self.time_limit_s)
            return sum(ending.outcome == "S" for ending in endings), profile == _profile_name(candidate)

        return max(PROFILES, key=merit)

    def _endings(
        self, policy: Candidate | str, scene: str, settings: Mapping[str, float], seeds: Seeds, limit_s: float
    ) -> list[Ending]:
        who = (
            (policy.digest, policy.manifest.profile)
            if isinstance(policy, Candidate)
            else repr(BUILT_INS[policy])
        )
        key = digest_value([TWIN_VERSION, who, scene, settings, seeds, limit_s])
        path = self.workspace.root / FOLDER / f"{key[:24]}.json"
        if not path.exists():
            results = run_trials(policy, scene, seeds, settings, jobs=self.jobs, time_limit_s=limit_s)
            endings = [Ending(result.outcome, result.cause, result.duration_s) for result in results]
            write_whole(path, msgspec.json.encode(endings))
        return read_json(path, list[Ending])


def _under(candidate: Candidate, profile: str) -> Candidate:
    manifest = msgspec.structs.replace(candidate.manifest, profile=named_profile(profile, candidate.manifest))
    return replace(candidate, manifest=manifest)


def _profile_name(candidate: Candidate) -> str:
    return next(
        name for name in PROFILES if named_profile(name, candidate.manifest) == candidate.manifest.profile
    )
