"""What raters made of the videos, as the ledger holds it, and how that compares with the live labels."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from endorsi.analysis.names import tidy
from endorsi.analysis.outcomes import Cohort
from endorsi.analysis.samples import Spread, spread
from endorsi.evidence.ledger import Event
from endorsi.evidence.outcomes import Outcome
from endorsi.evidence.trials import MAX_NOTE_CHARACTERS, TrialEntry

RATING, REVIEW_END = "rating", "review-end"
LIVE = "live record"

Seconds = Annotated[float, Meta(ge=0)]


class Rating(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The ledger's `rating` event: its subject is the trial, and its author the rater."""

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


class ReviewEnd(msgspec.Struct, frozen=True):
    """The ledger's `review-end` event. Its author has now seen the agreement, and is no longer blind."""

    videos: int
    ratings: tuple[str, ...] | None = None  # the hashes of those that it makes final; None in format 1


@dataclass
class Rater:
    """Whoever rated under one name, in any spelling and in any copy of the workspace."""

    name: str
    given: dict[str, Event] = field(default_factory=dict)  # the rating that stands, by trial id
    final: set[str] = field(default_factory=set)  # trial ids
    set_aside: int = 0  # ratings in a second finished review of the same videos

    @property
    def ratings(self) -> dict[str, Rating]:
        return {trial_id: event.read(Rating) for trial_id, event in self.given.items()}


def rater_key(name: str) -> str:
    return tidy(name).casefold()


def raters_in(events: Iterable[Event]) -> dict[str, Rater]:
    """By `rater_key`. The review that was finished first stands whole, and otherwise the newest rating."""
    own = defaultdict(list)
    for event in events:
        if event.kind in (RATING, REVIEW_END):
            own[rater_key(event.who)].append(event)
    return {key: _rater(written) for key, written in own.items()}


def _rater(events: list[Event]) -> Rater:
    ratings = [event for event in events if event.kind == RATING]
    rater = Rater(events[0].who, {event.subject: event for event in ratings})
    for end in sorted((event for event in events if event.kind == REVIEW_END), key=lambda event: event.at):
        listed = end.read(ReviewEnd).ratings
        known = sorted((r for r in ratings if end.knew_of(r, listed)), key=lambda r: r.chain == end.chain)
        for trial_id, rating in {event.subject: event for event in known}.items():
            if trial_id not in rater.final:
                rater.given[trial_id] = rating
                rater.final.add(trial_id)
            rater.set_aside += rating != rater.given[trial_id]
    return rater


def ratings_in(events: Iterable[Event]) -> RatingsByRater:
    return {rater.name: rater.ratings for rater in raters_in(events).values() if rater.given}


def review_notes(events: Iterable[Event]) -> list[str]:
    return [
        f"{rater.name} finished reviews in two copies of the workspace. The first stands, and "
        f"{rater.set_aside} ratings of the other are set aside. Two people need two names."
        for rater in raters_in(events).values()
        if rater.set_aside
    ]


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
    """Each rater's navigation times, over the trials that anyone timed as a success."""
    times = {
        rater: {t.id: given[t.id].navigation_s for t in trials if t.id in given}
        for rater, given in ratings.items()
    }
    timed = [trial.id for trial in trials if any(given.get(trial.id) for given in times.values())]
    return {rater: [given.get(i) for i in timed] for rater, given in times.items() if any(given.values())}


def navigation_times(
    ratings: RatingsByRater, cohort: Cohort, trials: Sequence[TrialEntry]
) -> dict[str, Spread]:
    """By arm and specimen. A success's time is the median of its raters' times."""
    groups = defaultdict(list)
    pairs = zip(cohort.attempts, trials, strict=True)
    for attempt, trial in sorted(pairs, key=lambda pair: cohort.arms.index(pair[0].arm)):
        if attempt.result == "S" and (columns := time_columns(ratings, [trial])):
            group = f"{attempt.arm}, specimen {attempt.specimen}" if attempt.specimen else attempt.arm
            groups[group].append(median(time_s for (time_s,) in columns.values() if time_s is not None))
    return {group: result for group, times in groups.items() if (result := spread(times))}
