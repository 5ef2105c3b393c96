"""One rater's pass over shuffled videos. To the rater a trial is only its place in the shuffle."""

import os
import random
import threading
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from endorsi.analysis.cohorts import KIND_WORDS, Record
from endorsi.analysis.motion import sealed_recording
from endorsi.analysis.ratings import LIVE, RATING, REVIEW_END, Rating, outcome_columns, ratings_in
from endorsi.analysis.reliability import Agreement, agreement
from endorsi.analysis.review.videos import anonymous_video
from endorsi.errors import Refusal
from endorsi.evidence.recordings import FRAMES, VIDEO
from endorsi.evidence.trials import Kind, TrialEntry
from endorsi.evidence.workspace import Workspace

MAX_NAME_CHARACTERS = 64
# The last frame is on show for a while after its capture.
END_SLACK_S = 1.0


class BadRating(Refusal):
    """Its message names no trial or policy, so the rater may read it."""


@dataclass(frozen=True)
class Selection:
    """Which trials to review. An empty field admits all."""

    candidates: Sequence[str] = ()
    protocol: str | None = None
    scene: str | None = None
    kind: Kind | None = None

    def admits(self, trial: TrialEntry) -> bool:
        arming = trial.arming
        return (
            (not self.candidates or arming.candidate in self.candidates)
            and self.protocol in (None, arming.conditions.protocol)
            and self.scene in (None, arming.conditions.scene)
            and self.kind in (None, arming.kind)
        )


class Review:
    def __init__(self, workspace: Workspace, rater: str, selection: Selection) -> None:
        self.rater = " ".join(rater.split())
        if not 0 < len(self.rater) <= MAX_NAME_CHARACTERS or self.rater == LIVE:
            raise Refusal(
                f"{rater!r} cannot name a rater. Give a name of up to {MAX_NAME_CHARACTERS} characters."
            )
        # Now, or the rater would find out only after watching a video.
        if not (os.access(workspace.root, os.W_OK) and os.access(workspace.ledger.path, os.W_OK)):
            raise Refusal(
                f"{workspace.root} is read-only, and ratings go in its ledger. Review a copy of it."
            )
        self._workspace, self._record = workspace, Record(workspace)
        # Under a second spelling, one person would count as two raters who agree.
        raters = ratings_in(self._record.events)
        if self.rater not in raters:
            self.rater = next((n for n in raters if n.casefold() == self.rater.casefold()), self.rater)
        own = [event for event in self._record.events if event.who == self.rater]
        self._ratings = raters.get(self.rater, {})
        # A rater who has seen the agreement is no longer blind, so what they had rated is closed.
        last_end = max((event.turn for event in own if event.kind == REVIEW_END), default=0)
        closed = {event.subject for event in own if event.kind == RATING and event.turn < last_end}
        self._trials = [trial for trial in self._with_video(selection) if trial.id not in closed]
        if not self._trials:
            raise Refusal(
                f"{self.rater} has finished with these trials. `endorsi stats agreement` shows the result."
            )
        random.SystemRandom().shuffle(self._trials)
        self._trials.sort(key=lambda trial: trial.id not in self._ratings)
        self._lock = threading.Lock()
        self.results: dict[str, Agreement] | None = None  # once finished

    def _with_video(self, selection: Selection) -> list[TrialEntry]:
        known = {trial.arming.candidate for trial in self._record.trials}
        if unknown := [name for name in selection.candidates if name not in known]:
            raise Refusal(f"{unknown[0]} has no trials. `endorsi trials list` shows those there are.")
        trials = [
            trial
            for cohort in self._record.cohorts
            for trial in cohort.trials
            if selection.admits(trial) and trial.seal and trial.seal.frames
            if (self._workspace.trials / trial.id).exists()
        ]
        if not trials:
            cause = "no sealed trial with a video matches. `endorsi trials list` shows the trials."
            raise Refusal(" ".join([cause, *self._record.notes]))
        return trials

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

    def rate(self, place: int, rating: Rating) -> None:
        trial = self._trial(place)
        if (rating.start_s is None) != (rating.end_s is None):
            raise BadRating("Mark both the start and the end, or neither.")
        if rating.start_s is not None and rating.end_s is not None:
            if rating.end_s <= rating.start_s:
                raise BadRating("The end must come after the start.")
            recording = sealed_recording(self._workspace, trial, FRAMES)
            if recording and rating.end_s > np.ptp(recording.frame_times_s) + END_SLACK_S:
                raise BadRating("The end is later than the end of the video.")
        with self._lock:
            if self.results is not None:
                raise BadRating("This review is finished, so its ratings are final.")
            if rating != self._ratings.get(trial.id):
                self._workspace.ledger.append(RATING, trial.id, rating, self.rater)
                self._ratings[trial.id] = rating

    def finish(self) -> None:
        """Close the ratings, and compare them with the live labels."""
        with self._lock:
            if left := self.ratings.count(None):
                raise BadRating(f"Rate every video first: {left} to go.")
            if self.results is None:
                results = self._agreements()
                self._workspace.ledger.append(
                    REVIEW_END, self.rater, {"videos": len(self._trials)}, self.rater
                )
                self.results = results

    def _agreements(self) -> dict[str, Agreement]:
        """By cohort, numbered: a protocol's or a scene's name may name a policy."""
        given = {self.rater: {trial.id: self._ratings[trial.id] for trial in self._trials}}
        cohorts = [
            (c, columns) for c in self._record.cohorts if (columns := outcome_columns(given, c.trials))
        ]
        return {
            f"Cohort {number}: {KIND_WORDS[cohort.setting.kind]}": agreement(columns)
            for number, (cohort, columns) in enumerate(cohorts, 1)
        }
