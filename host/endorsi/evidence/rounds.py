"""What the ledger says of the coding agent's rounds. Every event's subject is the round's id."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from endorsi.errors import Refusal
from endorsi.evidence.ledger import Event
from endorsi.evidence.outcomes import count_outcomes, wilson
from endorsi.evidence.trials import Kind, TrialEntry, weightiest_kind
from endorsi.evidence.workspace import Workspace

Verdict = Literal["keep", "reject"]


class Opening(msgspec.Struct, frozen=True, kw_only=True):
    """The `round` event: what a person asked for."""

    goal: str
    model: str
    parent: str | None  # the digest of the candidate to start from
    rig: str
    scene: str  # of a simulated rig's trials
    trials: int  # how many of those a submission gets; 0 when it waits for a person
    rounds_left: int  # after this one
    settings: dict[str, Any] = {}  # the options of the simulator's reset
    twin_scene: str = ""  # of tries and pre-flight checks, if it is not `scene`


class Hypothesis(msgspec.Struct, frozen=True, kw_only=True):
    """The `hypothesis` event. Its two bounds are checked by the product, not by the agent."""

    claim: str
    refuted_if: str
    min_success: float  # a share of the attempts, from 0 to 1
    max_mae: dict[str, float] = {}  # dataset name to the largest validation error, in motor units
    parent: str | None = None  # a digest, if the agent chose a candidate to start from


class TrialRequest(msgspec.Struct, frozen=True, kw_only=True):
    """The `trial-request` event: the agent wants more evidence on a candidate."""

    candidate: str  # a name
    trials: int
    reason: str
    granted: bool  # by the round's budget, on a simulated rig; else it is for a person to decide


class Rejection(msgspec.Struct, frozen=True, kw_only=True):
    """The `rejection` event: a submission that failed validation, and was not frozen."""

    name: str
    reason: str
    mae: dict[str, float] = {}  # empty if it did not get as far as being scored


class Submission(msgspec.Struct, frozen=True, kw_only=True):
    """The `submission` event: the candidate that puts the hypothesis to the test."""

    name: str
    digest: str
    summary: str  # in the agent's words
    mae: dict[str, float]  # dataset name to the error on its validation split, in motor units
    preflight: str = ""  # what the check found


class Tally(msgspec.Struct, frozen=True, kw_only=True):
    """The trials on which a verdict rests."""

    kind: Kind
    trials: tuple[str, ...]  # ids
    success: int

    def __str__(self) -> str:
        return describe_rate(self.success, len(self.trials), self.kind)


def describe_rate(success: int, n: int, kind: str) -> str:
    low, high = wilson(success, n)
    return f"{success}/{n} {kind} trials succeeded, 95% interval {low:.0%} to {high:.0%}"


class Decision(msgspec.Struct, frozen=True, kw_only=True):
    """The `decision` event: a later round's verdict on this round's hypothesis."""

    verdict: Verdict
    reason: str
    evidence: Tally


class Closing(msgspec.Struct, frozen=True, kw_only=True):
    """The `round-end` event."""

    reason: str
    transcript: str | None  # the SHA-256 of forge/rounds/ID/transcript.json, if the model was ever asked


Entry = Opening | Hypothesis | TrialRequest | Rejection | Submission | Decision | Closing
EVENTS: dict[str, type[Entry]] = {
    "round": Opening,
    "hypothesis": Hypothesis,
    "trial-request": TrialRequest,
    "rejection": Rejection,
    "submission": Submission,
    "decision": Decision,
    "round-end": Closing,
}


class Round(msgspec.Struct, kw_only=True):
    id: str
    opening: Opening
    hypothesis: Hypothesis | None = None
    requests: list[TrialRequest] = []
    rejections: list[Rejection] = []
    submission: Submission | None = None
    decision: Decision | None = None  # the newest
    closing: Closing | None = None

    @property
    def parent(self) -> str | None:
        """The digest of the candidate that it starts from."""
        return (self.hypothesis and self.hypothesis.parent) or self.opening.parent

    @property
    def fate(self) -> str:
        if self.decision:
            return "kept" if self.decision.verdict == "keep" else "rejected"
        return "undecided" if self.submission else "abandoned" if self.closing else "open"

    def evidence(self, trials: Sequence[TrialEntry]) -> Tally | None:
        """The submission's attempts of the weightiest kind that it has. Kinds are never pooled.

        `trials` are as `select_trials` gives them for counting.
        """
        attempts = [
            trial
            for trial in trials
            if self.submission
            and trial.arming.digest == self.submission.digest
            and (trial.seal or trial.lost)
        ]
        if (kind := weightiest_kind(attempts)) is None:
            return None
        same = [trial for trial in attempts if trial.arming.kind == kind]
        success = count_outcomes(trial.result for trial in same).success
        return Tally(kind=kind, trials=tuple(trial.id for trial in same), success=success)


def record(workspace: Workspace, round_id: str, entry: Entry, who: str | None = None) -> None:
    kind = next(kind for kind, shape in EVENTS.items() if isinstance(entry, shape))
    workspace.ledger.append(kind, round_id, entry, who)


def list_rounds(workspace: Workspace) -> list[Round]:
    """Oldest first."""
    rounds: dict[str, Round] = {}
    for event in workspace.ledger.events(*EVENTS):
        entry = event.read(EVENTS[event.kind])
        if isinstance(entry, Opening):
            rounds[event.subject] = Round(id=event.subject, opening=entry)
        elif event.subject not in rounds:
            raise Refusal(f"the ledger has lost the start of {event.subject}. Run `endorsi verify`.")
        elif isinstance(entry, TrialRequest):
            rounds[event.subject].requests.append(entry)
        elif isinstance(entry, Rejection):
            rounds[event.subject].rejections.append(entry)
        else:
            setattr(rounds[event.subject], type(entry).__name__.lower(), entry)
    return list(rounds.values())


def awaiting_decision(rounds: Sequence[Round], trials: Sequence[TrialEntry]) -> dict[str, Tally]:
    """By round id, the evidence on which no verdict has been given: new trials, or corrected outcomes."""
    return {
        earlier.id: tally
        for earlier in rounds
        if (tally := earlier.evidence(trials))
        and not (earlier.decision and earlier.decision.evidence == tally)
    }


def describe(event: Event) -> str:
    """An event of `EVENTS` as plain text, for a chronology."""
    return describe_entry(event.read(EVENTS[event.kind]))


def describe_entry(entry: Entry) -> str:
    match entry:
        case Opening():
            return f"Goal, given to {entry.model} for rig {entry.rig}: {entry.goal}"
        case Hypothesis():
            bounds = [f"success at least {entry.min_success:.0%}"]
            bounds += [f"validation MAE on {name} at most {mae:g}" for name, mae in entry.max_mae.items()]
            return f"{entry.claim} Refuted if: {entry.refuted_if} Bounds: {', '.join(bounds)}."
        case TrialRequest():
            asked = "took" if entry.granted else "asks a person for"
            return f"The agent {asked} {entry.trials} more trials of {entry.candidate}: {entry.reason}"
        case Rejection():
            return f"{entry.name} was rejected on validation: {entry.reason}"
        case Submission():
            scores = "".join(f" Validation MAE on {name}: {mae:.3g}." for name, mae in entry.mae.items())
            check = f" Pre-flight: {entry.preflight}." if entry.preflight else ""
            frozen = f"{entry.name} ({entry.digest[:12]}) was frozen."
            return f"{frozen}{check}{scores} The agent says: {entry.summary}"
        case Decision():
            return f"{entry.verdict.capitalize()} the hypothesis ({entry.evidence}): {entry.reason}"
        case Closing():
            return f"The round ended: {entry.reason}"
