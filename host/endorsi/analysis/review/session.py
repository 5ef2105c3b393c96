"""One rater's pass over shuffled videos. To the rater a trial is only its place in the shuffle."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from endorsi.analysis.cohorts import KIND_WORDS, Record
from endorsi.analysis.motion import has_recording, sealed_recording
from endorsi.analysis.names import tidy
from endorsi.analysis.ratings import (
    LIVE,
    RATING,
    REVIEW_END,
    Rater,
    Rating,
    ReviewEnd,
    outcome_columns,
    rater_key,
    raters_in,
)
from endorsi.analysis.reliability import Agreement, agreement
from endorsi.analysis.videos import anonymous_video
from endorsi.errors import Refusal
from endorsi.evidence.files import digest_value
from endorsi.evidence.ledger import Event
from endorsi.evidence.recordings import FRAMES, VIDEO
from endorsi.evidence.selection import select_trials
from endorsi.evidence.trials import Kind, TrialEntry
from endorsi.evidence.workspace import Workspace

MAX_NAME_CHARACTERS = 64
# The last frame is on show for a while after its capture.
END_SLACK_S = 1.0
USUAL_RULE = "The tip passes through the opening, or reaches its target at the end of the segment."
# The twin's scenes in which going on is a failure.
RULES = {
    "plate-covered": "The hole is covered, or will be: the tip stops short of the plate, and stays clear."
}


class BadRating(Refusal):
    """Its message names no trial or policy, so the rater may read it."""


class StaleRating(BadRating):
    """The page showed an older rating than the ledger holds."""


@dataclass(frozen=True)
class Selection:
    """Which trials to review. An empty field admits all."""

    candidates: Sequence[str] = ()
    protocol: str | None = None
    scene: str | None = None
    kind: Kind | None = None

    def trials(self, record: Record) -> list[TrialEntry]:
        names: Sequence[str | None] = self.candidates
        chosen = {
            trial.id: trial
            for candidate in names or [None]
            for trial in select_trials(
                record.workspace,
                among=record.trials,
                candidate=candidate,
                protocol=self.protocol,
                scene=self.scene,
                kind=self.kind,
                counting=True,
            )
            if has_recording(record.workspace, trial) and trial.seal and trial.seal.frames
        }
        if not chosen:
            cause = "no sealed trial with a video matches. `endorsi trials list` shows the trials."
            raise Refusal(" ".join([cause, *record.notes]))
        return list(chosen.values())


def _rule(trial: TrialEntry) -> str:
    scene = (trial.arming.conditions.scene or "").partition(" ")[0]
    return RULES.get(scene, USUAL_RULE)


def _shuffled(trials: Sequence[TrialEntry], rater: str, events: Sequence[Event]) -> list[TrialEntry]:
    """An order of the rater's own, the same at every start. Trials sealed since their ratings come last."""
    key, ids = rater_key(rater), {trial.id for trial in trials}
    ratings, rated_before = 0, dict[str, int]()
    for event in (event for event in events if event.subject in ids):
        ratings += event.kind == RATING and rater_key(event.who) == key
        if event.kind == "seal":
            rated_before.setdefault(event.subject, ratings)
    return sorted(trials, key=lambda trial: (rated_before[trial.id], digest_value([key, trial.id])))


class Review:
    """The videos that one rater has yet to finish with, and their ratings so far."""

    def __init__(self, workspace: Workspace, rater: str, selection: Selection, rule: str = "") -> None:
        """`rule` says what counts as success, in place of each scene's own words."""
        self.rater = tidy(rater)
        if not 0 < len(self.rater) <= MAX_NAME_CHARACTERS or rater_key(rater) == LIVE:
            raise Refusal(
                f"{rater!r} cannot name a rater. Give a name of up to {MAX_NAME_CHARACTERS} characters."
            )
        # Now, or the rater would find out only after watching a video.
        if not workspace.is_writable:
            raise Refusal(
                f"{workspace.root} is read-only, and ratings go in its ledger. Review a copy of it."
            )
        self._workspace, self._record = workspace, Record(workspace)
        # Under a second spelling, one person would count as two raters who agree.
        earlier = self._own(self._record.events)
        self.rater, self._ratings = earlier.name, earlier.ratings
        self._trials = [trial for trial in selection.trials(self._record) if trial.id not in earlier.final]
        if not self._trials:
            raise Refusal(
                f"{self.rater} has finished with these trials. `endorsi stats agreement` shows the result."
            )
        self._trials = _shuffled(self._trials, self.rater, self._record.events)
        self.rules = [rule or _rule(trial) for trial in self._trials]
        self._lock = threading.Lock()
        self.results: dict[str, Agreement] | None = None  # once finished

    def _own(self, events: Iterable[Event]) -> Rater:
        return raters_in(events).get(rater_key(self.rater), Rater(self.rater))

    @property
    def ratings(self) -> list[Rating | None]:
        """For each place in the shuffle."""
        return [self._ratings.get(trial.id) for trial in self._trials]

    def _trial(self, place: int) -> TrialEntry:
        if not 0 <= place < len(self._trials):
            raise BadRating("There is no such video.")
        return self._trials[place]

    def video(self, place: int) -> bytes:
        recording = sealed_recording(self._workspace, self._trial(place), VIDEO, FRAMES)
        if recording is None:
            raise Refusal(f"the folder of trial {self._trial(place).id} is gone. Restore it from a backup.")
        return anonymous_video(recording)

    def rate(self, place: int, rating: Rating, seen: Rating | None) -> None:
        """`seen` is the rating that the page showed. One that was saved since is not overwritten."""
        trial = self._trial(place)
        if (rating.start_s is None) != (rating.end_s is None):
            raise BadRating("Mark both the start and the end, or neither.")
        if rating.start_s is not None and rating.end_s is not None:
            if rating.end_s <= rating.start_s:
                raise BadRating("The end must come after the start.")
            recording = sealed_recording(self._workspace, trial, FRAMES)
            if recording and rating.end_s > np.ptp(recording.frame_times_s) + END_SLACK_S:
                raise BadRating("The end is later than the end of the video.")
        ledger = self._workspace.ledger
        with self._lock, ledger.transaction():
            own = self._own([*ledger.events(RATING, subject=trial.id), *ledger.events(REVIEW_END)])
            self._ratings |= own.ratings
            if trial.id in own.final:
                raise BadRating("This review is finished, so its ratings are final.")
            if rating == self._ratings.get(trial.id):
                return
            if seen != self._ratings.get(trial.id):
                raise StaleRating(
                    "This video was rated in another tab meanwhile, and that rating is now shown."
                )
            ledger.append(RATING, trial.id, rating, self.rater)
        self._ratings[trial.id] = rating

    def finish(self) -> None:
        """Close the ratings, and compare them with the live labels."""
        ledger = self._workspace.ledger
        with self._lock:
            if self.results is not None:
                return
            with ledger.transaction():
                own = self._own(ledger.events(RATING, REVIEW_END))
                self._ratings = own.ratings
                if left := self.ratings.count(None):
                    raise BadRating(f"Rate every video first: {left} to go.")
                results = self._agreements()
                end = ReviewEnd(len(self._trials), tuple(own.given[trial.id].hash for trial in self._trials))
                ledger.append(REVIEW_END, self.rater, end, self.rater)
            self.results = results

    def _agreements(self) -> dict[str, Agreement]:
        """By cohort, numbered: a protocol's or a scene's name may name a policy."""
        given = {self.rater: {trial.id: self._ratings[trial.id] for trial in self._trials}}
        cohorts = [
            (c, columns) for c in self._record.cohorts if (columns := outcome_columns(given, c.trials))
        ]
        return {
            f"Cohort {number}: {KIND_WORDS[cohort.setting.kind]}": agreement(columns, LIVE)
            for number, (cohort, columns) in enumerate(cohorts, 1)
        }
