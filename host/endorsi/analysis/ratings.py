"""What raters made of the videos, as the ledger holds it, and how that compares with the live labels."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import median
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from endorsi.analysis.cohorts import TrialCohort
from endorsi.analysis.samples import Spread, spread
from endorsi.evidence.ledger import Event
from endorsi.evidence.trials import MAX_NOTE_CHARACTERS, Outcome, TrialEntry

RATING, REVIEW_END = "rating", "review-end"
LIVE = "live record"

Seconds = Annotated[float, Meta(ge=0)]


class Rating(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The ledger's `rating` event: its subject is the trial, and its author the rater. The newest stands."""

    outcome: Outcome
    start_s: Seconds | None = None  # from the video's first frame
    end_s: Seconds | None = None
    note: Annotated[str, Meta(max_length=MAX_NOTE_CHARACTERS)] = ""

    @property
    def navigation_s(self) -> float | None:
        if self.outcome != "S" or self.start_s is None or self.end_s is None:
            return None
        return self.end_s - self.start_s


RatingsByRater = dict[str, dict[str, Rating]]  # rater, then trial id


def ratings_in(events: Iterable[Event]) -> RatingsByRater:
    ratings: RatingsByRater = defaultdict(dict)
    for event in events:
        if event.kind == RATING:
            ratings[event.who][event.subject] = event.read(Rating)
    return dict(ratings)


def binary(outcome: Outcome) -> Literal["S", "F"]:
    """An emergency stop cannot be seen in a video, so E counts as F."""
    return "S" if outcome == "S" else "F"


def outcome_columns(ratings: RatingsByRater, trials: Sequence[TrialEntry]) -> dict[str, list[str | None]]:
    """The live labels and each rater's, over those of the trials that anyone rated. Empty if nobody did."""
    rated = [trial for trial in trials if any(trial.id in given for given in ratings.values())]
    columns: dict[str, list[str | None]] = {
        rater: [binary(given[trial.id].outcome) if trial.id in given else None for trial in rated]
        for rater, given in ratings.items()
    }
    columns = {rater: column for rater, column in columns.items() if any(column)}
    return {LIVE: [trial.outcome and binary(trial.outcome) for trial in rated], **columns} if rated else {}


def time_columns(ratings: RatingsByRater, trials: Sequence[TrialEntry]) -> dict[str, list[float | None]]:
    """Each rater's navigation times, over the live successes that anyone timed."""
    times = {
        rater: {t.id: given[t.id].navigation_s for t in trials if t.outcome == "S" and t.id in given}
        for rater, given in ratings.items()
    }
    timed = [trial.id for trial in trials if any(given.get(trial.id) for given in times.values())]
    return {rater: [given.get(i) for i in timed] for rater, given in times.items() if any(given.values())}


def navigation_times(ratings: RatingsByRater, cohort: TrialCohort) -> dict[str, Spread]:
    """By arm and specimen. A success's time is the median of its raters' times."""
    groups = defaultdict(list)
    pairs = zip(cohort.attempts, cohort.trials, strict=True)
    for attempt, trial in sorted(pairs, key=lambda pair: cohort.arms.index(pair[0].arm)):
        if columns := time_columns(ratings, [trial]):
            group = f"{attempt.arm}, specimen {attempt.specimen}" if attempt.specimen else attempt.arm
            groups[group].append(median(time_s for (time_s,) in columns.values() if time_s is not None))
    return {group: result for group, times in groups.items() if (result := spread(times))}
