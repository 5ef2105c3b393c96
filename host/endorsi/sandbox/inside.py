"""The copy of the evidence, as research code reads it from inside the sandbox."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from endorsi.errors import Refusal
from endorsi.evidence.candidates import Candidate, open_candidate
from endorsi.evidence.datasets import Dataset, open_dataset
from endorsi.evidence.files import read_json
from endorsi.evidence.recordings import Recording
from endorsi.evidence.selection import in_scene
from endorsi.evidence.trials import TELEOP, Kind, TrialEntry
from endorsi.research.evolution.gathering import open_trials
from endorsi.research.evolution.trial import Trial
from endorsi.robot.rigs import Platform
from endorsi.robot.robot import Robot
from endorsi.sandbox.evidence_copy import spoken_robot
from endorsi.sandbox.layout import EVIDENCE, INDEX, TRIES, Index

Named = Candidate | str


@cache
def index() -> Index:
    if not (EVIDENCE / INDEX).exists():
        raise Refusal("the research API works inside the sandbox. Open it with `endorsi forge shell`.")
    return read_json(EVIDENCE / INDEX, Index)


def find(candidate: Named) -> Candidate:
    """By its name or its digest."""
    if isinstance(candidate, Candidate):
        return candidate
    names = index().candidates
    for digest, name in names.items():
        if candidate in (digest, name):
            return open_candidate(EVIDENCE / "candidates" / digest)
    raise Refusal(f"there is no candidate {candidate}. There are: {', '.join(names.values()) or 'none'}.")


def candidates() -> dict[str, Candidate]:
    """By name, oldest first. Wherever a candidate is asked for, its name will do."""
    return {name: find(digest) for digest, name in index().candidates.items()}


def parent() -> Candidate:
    """The candidate to start from."""
    if (digest := index().parent) is None:
        raise Refusal(
            "there is no candidate yet. Start from `api.new_navigator()` or `api.new_policy(spec)`."
        )
    return find(digest)


def robot(candidate: Named | None = None) -> Robot:
    """Whose axes and units the parent's child speaks, or that of another candidate."""
    candidate = candidate or index().parent
    return spoken_robot(find(candidate) if candidate else None, index(), EVIDENCE)


def datasets() -> dict[str, Dataset]:
    """By name. Each has a `split("train")` and a `split("validation")`, in its `manifest.robot`'s units."""
    return {name: open_dataset(EVIDENCE / "datasets" / name) for name in index().datasets}


def trials(
    candidate: Named | None = None,
    kind: Kind | None = None,
    platform: Platform | None = None,
    scene: str | None = None,
    assisted: bool = False,
) -> list[Trial]:
    """The trials that can be learned from: a candidate's, the drives of "teleop", or all.

    They are of one `kind`: by default physical if there are any, else a simulator's, the twin's or replays.
    Commands are in the units of `robot(candidate)`. `assisted` adds those in which a person took over, which
    are never the policy's successes, whatever their `outcome`.
    """
    whose = find(candidate) if candidate and candidate != TELEOP else None
    wanted = [
        entry
        for entry in entries(scene)
        if (not candidate or entry.arming.digest == (whose and whose.digest))
        and (assisted or not entry.assisted)
    ]
    return [trial for trial in opened(wanted, robot(whose), kind, platform) if not trial.ineligibility]


def tried(number: int) -> list[Trial]:
    """The trials of the agent's try with this number, to study. A recipe cannot read them."""
    folder = TRIES / str(number)
    if not (folder / INDEX).exists():
        raise Refusal(f"there is no try {number} here. Tries last for a round, and a recipe never sees them.")
    made = read_json(folder / INDEX, list[TrialEntry])
    return [Trial(Recording(folder / entry.id), entry.label) for entry in made]


def entries(scene: str | None) -> list[TrialEntry]:
    return in_scene(index().recorded, scene)


def opened(
    wanted: Sequence[TrialEntry], units: Robot, kind: Kind | None, platform: Platform | None
) -> list[Trial]:
    """Those that ran on a robot with the axes of `units`."""
    recordings = {entry.id: Recording(EVIDENCE / "trials" / entry.id) for entry in wanted}
    fitting = [entry for entry in wanted if set(recordings[entry.id].robot.roles) == set(units.roles)]
    found = open_trials(fitting, lambda entry: recordings[entry.id], kind, platform)
    return [replace(trial, units=units) for trial in found]
