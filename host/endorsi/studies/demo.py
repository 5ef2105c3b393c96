"""The whole loop on the twin: the paper's Gen1 to Gen4 on the plate, and a lab's story in an airway."""

import sys
from dataclasses import dataclass
from pathlib import Path

from endorsi.analysis.report import write_report
from endorsi.errors import Refusal
from endorsi.evidence.candidates import Candidate, frozen_names
from endorsi.evidence.files import visible
from endorsi.evidence.outcomes import count_outcomes
from endorsi.evidence.selection import select_trials
from endorsi.evidence.trials import TrialEntry
from endorsi.evidence.workspace import MARKER, Workspace
from endorsi.research.evolution.starter.recipe import make_starter
from endorsi.robot.rigs import twin_rig
from endorsi.studies import airway_story
from endorsi.studies.twin_lineage import GENERATIONS, Sizes, TwinLineage

OPERATOR, STARTER = "demo", "starter"


class Demo(Sizes, frozen=True, kw_only=True):
    """The ledger's `demo` event. A folder holds one demo, which only the same settings may continue."""

    recipe: str = "hindsight"
    seed: int = 0


@dataclass(frozen=True)
class Generation:
    name: str
    digest: str
    trials: int
    success: int
    emergency: int
    assisted: int


@dataclass(frozen=True)
class DemoResult:
    airway: list[Generation]
    generations: list[Generation]  # the paper's, on the plate
    video: Path
    report: Path


def run_demo(folder: Path, demo: Demo, jobs: int | None = None) -> DemoResult:
    workspace = _open(folder, demo)
    lineage = TwinLineage(workspace=workspace, operator=OPERATOR, sizes=demo, seed=demo.seed, jobs=jobs)
    candidate = lineage.gen1("gen1")
    generations = []
    for number in range(1, GENERATIONS + 1):
        if number > 1:
            candidate = lineage.child(candidate, demo.recipe, f"gen{number}")
        generations.append(_counted(candidate, lineage.attempts(candidate)))
    if STARTER not in frozen_names(workspace).values():
        make_starter(workspace, STARTER, twin_rig())
    airway = []
    for candidate in airway_story.tell(lineage):
        trials = select_trials(workspace, candidate=candidate.digest, counting=True)
        airway.append(_counted(candidate, trials))
    video = airway_story.film(workspace, trials[-1])  # the last trial of the last generation
    return DemoResult(airway, generations, video, write_report(workspace))


def _counted(candidate: Candidate, trials: list[TrialEntry]) -> Generation:
    counts = count_outcomes(trial.result for trial in trials)
    print(f"{candidate.name}: {counts.success}/{len(trials)} on the twin", file=sys.stderr)
    return Generation(
        candidate.name, candidate.digest, len(trials), counts.success, counts.emergency, counts.assisted
    )


def _open(folder: Path, demo: Demo) -> Workspace:
    if visible(folder) and not (folder / MARKER).exists():
        raise Refusal(f"{folder} holds other files. Give the demo a new or empty folder.")
    workspace = Workspace.create(folder)
    with workspace.ledger.transaction():
        earlier = workspace.ledger.latest("demo", "twin")
        if earlier is None and workspace.ledger.events("freeze", "dataset", "arming"):
            raise Refusal(f"{folder} is a workspace that is in use. Give the demo a new folder.")
        if earlier is None:
            workspace.ledger.append("demo", "twin", demo)
        elif (begun := earlier.read(Demo)) != demo:
            key = next(key for key in Demo.__struct_fields__ if getattr(begun, key) != getattr(demo, key))
            raise Refusal(
                f"the demo in {folder} was begun with {key} {getattr(begun, key) or 'at its default'}. "
                "Repeat its options to continue it, or give this one a new folder."
            )
    return workspace
