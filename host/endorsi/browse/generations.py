"""The lineage for the page: how each candidate did, and what made it."""

from dataclasses import dataclass, field

import msgspec
import numpy as np

from endorsi.analysis.cohorts import TrialCohort
from endorsi.analysis.lineage import Generation, generations, in_words
from endorsi.browse.catalogue import Catalogue
from endorsi.errors import Refusal
from endorsi.evidence.authorisations import Preflight, latest_preflight
from endorsi.evidence.candidates import Candidate
from endorsi.evidence.lessons import LOSSES_FILE, USES_FILE, Use, picture_file
from endorsi.evidence.outcomes import Counts

CURVE_POINTS = 250
ARM_FILTERS = ("candidate", "scene", "specimen", "rig", "protocol")


@dataclass(frozen=True)
class ArmView:
    name: str
    counts: Counts
    causes: dict[str, int]
    filters: dict[str, str]  # of the table of trials: what all of its trials have in common


@dataclass(frozen=True)
class OfferedTrial:
    use: Use
    pictured: bool


@dataclass(frozen=True)
class Curve:
    steps: int
    losses: list[float]  # the means of equal runs of steps


@dataclass
class GenerationView:
    digest: str
    name: str
    parent: str | None
    recipe: str
    learned_from: list[str]
    changes: list[str]
    details: list[str] = field(default_factory=list)
    sources: list[OfferedTrial] = field(default_factory=list)
    curve: Curve | None = None
    preflight: Preflight | None = None
    trouble: str = ""


@dataclass(frozen=True)
class LineageView:
    cohorts: list[tuple[str, list[ArmView]]]
    generations: list[GenerationView]  # newest first
    notes: list[str]


def _arm(catalogue: Catalogue, cohort: TrialCohort, arm: str) -> ArmView:
    rows = [catalogue.rows[trial.id] for trial in cohort.trials_of[arm]]
    values = {key: {getattr(row, key) for row in rows} for key in ARM_FILTERS}
    filters = {key: own.pop() for key, own in values.items() if len(own) == 1}
    return ArmView(arm, cohort.tally(arm), cohort.causes(arm), filters)


def _kept(candidate: Candidate, file: str) -> bytes:
    """A JSON list that its recipe may have kept."""
    return candidate.read(file) if file in candidate.manifest.files else b"[]"


def _curve(candidate: Candidate) -> Curve | None:
    # JSON holds a loss that is not finite as null.
    losses = np.array(msgspec.json.decode(_kept(candidate, LOSSES_FILE), type=list[float | None]), float)
    if len(losses) < 2:
        return None
    runs = np.array_split(losses, min(len(losses), CURVE_POINTS))
    return Curve(len(losses), [float(run.mean()) for run in runs])


def _sources(candidate: Candidate) -> list[OfferedTrial]:
    uses = msgspec.json.decode(_kept(candidate, USES_FILE), type=list[Use])
    uses = uses or [Use(trial_id, "used") for trial_id in candidate.manifest.trials]
    return [OfferedTrial(use, picture_file(use.trial) in candidate.manifest.files) for use in uses]


def _generation(catalogue: Catalogue, each: Generation) -> GenerationView:
    view = GenerationView(each.digest, each.name, each.parent, each.recipe, each.learned_from, each.changes)
    if candidate := each.candidate:
        details = candidate.manifest.details.items()
        view.details = [line for key, value in details if (line := in_words({key: value}))]
        view.preflight = latest_preflight(catalogue.record.workspace, candidate)
        try:
            view.sources, view.curve = _sources(candidate), _curve(candidate)
        except (Refusal, msgspec.DecodeError) as error:  # one damaged candidate must not hide the rest
            view.trouble = str(error)
    return view


def view_lineage(catalogue: Catalogue) -> LineageView:
    record = catalogue.record
    return LineageView(
        [(cohort.name, [_arm(catalogue, cohort, arm) for arm in cohort.arms]) for cohort in record.cohorts],
        [_generation(catalogue, each) for each in reversed(generations(record))],
        record.notes,
    )
