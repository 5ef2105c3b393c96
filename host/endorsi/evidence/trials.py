"""What the ledger says of trials: each arming, its label and its seal. `recordings` holds their files."""

from typing import Literal

import msgspec

from endorsi.errors import Refusal
from endorsi.evidence.ledger import Event, Pattern
from endorsi.evidence.workspace import Workspace

Outcome = Literal["S", "F", "E"]
# `replay`: the picture did not answer to the motors, because the camera was a file or the board was virtual.
Kind = Literal["physical", "twin", "replay"]

TELEOP = "teleop"
MAX_NOTE_CHARACTERS = 4000
LABEL_EVENTS = ("outcome", "correction", "note")
TRIAL_EVENTS = ("arming", "seal", *LABEL_EVENTS)


class Conditions(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Under what circumstances an attempt is made."""

    scene: str | None = None  # the twin's, or a lab's own word for the set-up
    seed: int = 0  # of the policy's noise, and of the twin
    protocol: str | None = None
    condition: str | None = None
    specimen: str | None = None
    setup_check: bool = False  # declared before arming; stays out of every denominator


class Arming(msgspec.Struct, frozen=True, kw_only=True):
    """The ledger's `arming` event; its subject is the trial's id."""

    candidate: str  # a name, or TELEOP
    digest: str | None
    authorisation: str | None  # the hash of that event
    rig: str
    kind: Kind
    conditions: Conditions


class Label(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The ledger's `outcome`, `correction` and `note` events. The newest stands."""

    outcome: Outcome
    by: Literal["person", "judge"] = "person"
    note: str = ""
    click: tuple[int, float, float] | None = None  # on the opening: frame number, then x and y from 0 to 1
    reason: str = ""  # for a correction


class Seal(msgspec.Struct, frozen=True, kw_only=True):
    """The ledger's `seal` event."""

    files: dict[str, str]  # name to SHA-256
    ticks: int
    frames: int
    duration_s: float
    stop: str  # why motion ended


class TrialEntry(msgspec.Struct, kw_only=True):
    id: str
    armed_at: str
    operator: str
    arming: Arming
    label: Label | None = None
    seal: Seal | None = None

    @property
    def outcome(self) -> Outcome | None:
        return self.label.outcome if self.label else None


def trials_in(events: list[Event]) -> list[TrialEntry]:
    """The trials that these events tell of, in the order of arming."""
    entries: dict[str, TrialEntry] = {}
    for event in events:
        if event.kind not in TRIAL_EVENTS:
            continue
        if event.kind == "arming":
            entries[event.subject] = TrialEntry(
                id=event.subject, armed_at=event.at, operator=event.who, arming=event.read(Arming)
            )
        elif event.subject not in entries:
            raise Refusal(f"the ledger has lost the arming of trial {event.subject}. Run `endorsi verify`.")
        elif event.kind == "seal":
            entries[event.subject].seal = event.read(Seal)
        else:
            entries[event.subject].label = event.read(Label)
    return list(entries.values())


def list_trials(workspace: Workspace, digest: str | None = None) -> list[TrialEntry]:
    """Every attempt, or those of one candidate, in the order of arming."""
    if digest is not None:
        return trials_with(workspace, "digest", digest)
    return trials_in(workspace.ledger.events(*TRIAL_EVENTS))


def trials_with(workspace: Workspace, key: str, value: str) -> list[TrialEntry]:
    """The attempts with this value under a key of their `Arming`. The others are not read."""
    return trials_in(workspace.ledger.events(*TRIAL_EVENTS, like=Pattern("arming", key, value)))


def find_trial(workspace: Workspace, trial_id: str) -> TrialEntry:
    entries = trials_in(workspace.ledger.events(*TRIAL_EVENTS, subject=trial_id))
    if not entries:
        raise Refusal(f"there is no trial {trial_id}. `endorsi trials list` shows those there are.")
    return entries[0]


def label_trial(workspace: Workspace, trial_id: str, label: Label, who: str | None = None) -> None:
    """Give a trial its outcome, add a note or a click to it, or correct it. Earlier labels stay on record."""
    if max(len(label.note), len(label.reason)) > MAX_NOTE_CHARACTERS:
        raise Refusal(f"a note or a reason holds at most {MAX_NOTE_CHARACTERS} characters.")
    if label.click and not (label.click[0] >= 0 and all(0 <= share <= 1 for share in label.click[1:])):
        raise Refusal("a click is a frame number, then x and y from 0 to 1.")
    with workspace.ledger.transaction():
        earlier = find_trial(workspace, trial_id).outcome
        kind = "outcome" if earlier is None else "note" if earlier == label.outcome else "correction"
        if kind == "correction" and not label.reason.strip():
            raise Refusal(f"trial {trial_id} is labelled {earlier}. Give a reason for the correction.")
        workspace.ledger.append(kind, trial_id, label, who)
