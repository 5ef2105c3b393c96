"""`study evolution`: every lineage from the same Gen1, on paired evaluation seeds that no training saw."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from endorsi.evidence.candidates import Candidate
from endorsi.evidence.files import digest_value
from endorsi.evidence.workspace import Workspace
from endorsi.research.evolution.profiles import NEUTRAL, PROFILES
from endorsi.studies.arms import Arm, Evaluator
from endorsi.studies.twin_lineage import GENERATIONS, SCENE, Sizes, TwinLineage

OPERATOR = "study"
RIVALS = ("paper", "paper-matched")
TRANSFERS = ("plate-covered", "plate-dim", "plate-thin", "plate-small")
SPECIMENS = 6
# A lineage whose Gen1 ran as `train` leaves it, and so failed nearly every time.
FROM_NEUTRAL = "from-neutral"
# The twin's physics, while the rig file stays nominal: a quarter off each way, later, and sagging.
MISMATCHES: dict[str, dict[str, float]] = {
    "long": {
        "section_mm": 37.5,
        "feed_mm_s": 0.6375,
        "bend_deg_s": 0.3125,
        "delay_ms": 250,
        "sag_rad_mm": 0.003,
    },
    "short": {
        "section_mm": 22.5,
        "feed_mm_s": 1.0625,
        "bend_deg_s": 0.1875,
        "delay_ms": 250,
        "sag_rad_mm": 0.003,
    },
}


class Design(Sizes, frozen=True, kw_only=True):
    evaluation_trials: int = 200
    evaluation_seed: int = 0


@dataclass(frozen=True)
class _Family:
    """The lineages of one training seed. A candidate is made when an arm first needs it."""

    twin: TwinLineage
    evaluator: Evaluator

    def candidate(self, recipe: str, generation: int, variant: str = "") -> Candidate:
        """A `variant` is a mismatch, or `FROM_NEUTRAL`."""
        if generation > 1:
            parent = self.candidate(recipe, generation - 1, variant)
            twin = replace(self.twin, physics=MISMATCHES.get(variant, {}))
            return twin.child(parent, recipe, self._name(recipe, variant, f"gen{generation}"))
        gen1 = self.twin.gen1(self._name("gen1"))
        if variant == FROM_NEUTRAL:
            return self.twin.sibling(gen1, NEUTRAL, self._name("neutral", "gen1"))
        return gen1

    def arm(
        self,
        recipe: str,
        generation: int,
        scene: str = SCENE,
        *,
        profile: str | None = None,
        variant: str = "",
    ) -> Arm:
        settings: Sequence[Mapping[str, float]] = [MISMATCHES.get(variant, {})]
        if scene == "trachea":
            settings = [{"specimen": number + 1} for number in range(SPECIMENS)]
        lineage = "gen1" if generation == 1 else _joined(recipe, variant)
        return self.evaluator.arm(
            self.candidate(recipe, generation, variant), lineage, scene, settings, profile
        )

    def rival(self, recipe: str) -> Arm:
        """Under the profile that serves it best."""
        best = self.evaluator.best_profile(self.candidate(recipe, GENERATIONS))
        return self.arm(recipe, GENERATIONS, profile=best)

    def _name(self, *words: str) -> str:
        # Studies of other sizes may share the workspace, and must not share candidates.
        sizes = self.twin.sizes
        tag = digest_value([sizes.trials, sizes.steps, float(sizes.time_limit_s)])[:4]
        return _joined(tag, f"s{self.twin.seed}", *words)


def _joined(*words: str) -> str:
    return "-".join(word for word in words if word)


def _plate(family: _Family) -> Iterator[Arm]:
    yield family.arm("hindsight", GENERATIONS)
    yield family.arm("hindsight", 2)
    yield family.arm("hindsight", 1)
    yield family.evaluator.arm("ibvs-tuned", "ibvs-tuned", SCENE)


def _rivals(family: _Family) -> Iterator[Arm]:
    yield from map(family.rival, RIVALS)


def _transfer(family: _Family) -> Iterator[Arm]:
    for scene in (*TRANSFERS, "trachea"):
        yield family.arm("hindsight", GENERATIONS, scene)
    yield family.evaluator.arm("teacher", "teacher", "plate-small")


def _mismatch(family: _Family) -> Iterator[Arm]:
    """After one update, from Gen1's trials on the mismatched rig."""
    for mismatch in MISMATCHES:
        yield family.arm("hindsight", 2, variant=mismatch)


def _generations(family: _Family) -> Iterator[Arm]:
    """Each lineage as it was run."""
    yield family.arm("hindsight", 1, profile="neutral")
    yield family.arm("hindsight", 2, variant=FROM_NEUTRAL)
    for recipe in ("hindsight", *RIVALS, "success-only"):
        for generation in range(1, GENERATIONS + 1):
            yield family.arm(recipe, generation)
    yield family.evaluator.arm("ibvs", "ibvs", SCENE)


def _profiles(family: _Family) -> Iterator[Arm]:
    """Each generation's weights under each profile, which tells the two apart."""
    for recipe in ("paper", "hindsight", "success-only"):
        for generation in range(1, GENERATIONS + 1):
            for profile in PROFILES:
                yield family.arm(recipe, generation, profile=profile)


PARTS: dict[str, Callable[[_Family], Iterator[Arm]]] = {
    "plate": _plate,
    "rivals": _rivals,
    "transfer": _transfer,
    "mismatch": _mismatch,
    "generations": _generations,
    "profiles": _profiles,
}


def run_study(
    workspace: Workspace, parts: Sequence[str], seeds: Sequence[int], design: Design, jobs: int | None = None
) -> list[Arm]:
    """Each part for every seed before the next part, so that a study cut short has whole comparisons."""
    evaluator = Evaluator(
        workspace, design.evaluation_seed, design.evaluation_trials, float(design.time_limit_s), jobs
    )
    arms: list[Arm] = []
    for part in parts:
        for seed in seeds:
            twin = TwinLineage(workspace=workspace, operator=OPERATOR, sizes=design, seed=seed, jobs=jobs)
            for arm in PARTS[part](_Family(twin, evaluator)):
                if arm not in arms:
                    arms.append(arm)
                    print(" | ".join(str(cell) for cell in arm.row() if cell is not None), file=sys.stderr)
    return arms
