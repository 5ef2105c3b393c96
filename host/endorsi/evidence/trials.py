"""What the ledger says of trials: each arming, its label and its seal. `recordings` holds their files."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from endorsi.errors import Refusal
from endorsi.evidence.files import digest_file, digest_value, read_json
from endorsi.evidence.ledger import Event, Pattern
from endorsi.evidence.outcomes import Outcome, Result, result_of
from endorsi.evidence.workspace import Workspace

# `replay`: the picture did not answer to the motors, because the camera was a file or the board was virtual.
# `simulator`: any simulation but the twin.
Kind = Literal["physical", "simulator", "twin", "replay"]
# The closer to the robot, the earlier.
KINDS_BY_WEIGHT: tuple[Kind, ...] = ("physical", "simulator", "twin", "replay")
FileName = Annotated[str, Meta(pattern=r"^\w[\w.-]{0,63}$")]

# Why a trial ended as it did, in the words that judges use and people pick from. Any short text is taken.
SUCCESS_CAUSES = ("passed", "arrived")
FAILURE_CAUSES = ("collision", "force", "scraping", "wrong way", "overshot", "stalled", "time", "equipment")
CAUSES = (*SUCCESS_CAUSES, *FAILURE_CAUSES)
MAX_CAUSE_CHARACTERS = 40

TELEOP = "teleop"
MAX_NOTE_CHARACTERS = 4000
LABEL_EVENTS = ("outcome", "correction", "note")
TRIAL_EVENTS = ("arming", "seal", "loss", *LABEL_EVENTS)
SEAL = "seal.json"
INTERRUPTED = "interrupted"  # why motion ended, as far as is known, when the recorder died


class Conditions(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Under what circumstances an attempt is made."""

    scene: str | None = None  # the twin's, or a lab's own word for the set-up
    seed: int = 0  # of the policy's noise, and of the twin
    settings: str = ""  # the options of a `gym` rig's reset, as `key=value` words
    protocol: str | None = None
    condition: str | None = None
    specimen: str | None = None
    setup_check: bool = False  # declared before arming; stays out of every denominator

    @property
    def words(self) -> list[str]:
        """The scene and the settings. The twin writes its settings into the scene."""
        return f"{self.scene or ''} {self.settings}".split()

    @property
    def task(self) -> str:
        """The scene with its settings, whichever the specimen and whoever stood by."""
        return " ".join(word for word in self.words if not word.startswith(("specimen=", "operator=")))

    @property
    def simulated_specimen(self) -> str:
        """The one that a simulator was set to, if any."""
        return next((word.partition("=")[2] for word in self.words if word.startswith("specimen=")), "")


class Arming(msgspec.Struct, frozen=True, kw_only=True):
    """The ledger's `arming` event; its subject is the trial's id."""

    candidate: str  # a name, or TELEOP
    digest: str | None
    authorisation: str | None  # the hash of that event
    rig: str
    kind: Kind
    conditions: Conditions
    imported: str = ""  # what a recording made elsewhere came from; it used no authorisation


class Label(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The ledger's `outcome`, `correction` and `note` events. The newest stands."""

    outcome: Outcome
    by: Literal["person", "judge"] = "person"
    cause: str = ""
    contact: bool | None = None  # whether the scope touched a wall, if the judge can tell
    note: str = ""
    click: tuple[int, float, float] | None = None  # on the opening: frame number, then x and y from 0 to 1
    reason: str = ""  # for a correction


class Seal(msgspec.Struct, frozen=True, kw_only=True):
    """The ledger's `seal` event."""

    files: dict[FileName, str]  # name to SHA-256
    ticks: int
    frames: int
    duration_s: float  # of the motion; in format 1, of the whole recording
    stop: str  # why motion ended
    hands_s: float = 0.0  # how long a person drove
    recorded_s: float | None = None  # recording goes on until the label; None in format 1

    def or_fuller(self, other: "Seal | None") -> "Seal":
        """A workspace copied during a trial seals the part that it holds. The fullest seal stands."""
        if other is None:
            return self
        return max(self, other, key=lambda s: (s.stop != INTERRUPTED, s.ticks, s.frames, digest_value(s)))


class SealFile(msgspec.Struct, frozen=True):
    seal: Seal
    ledger_head: str  # the hash of the `seal` event, so that a ledger cut short is found out


class Loss(msgspec.Struct, frozen=True):
    """The ledger's `loss` event. It holds wherever its subject is not whole, so a good copy undoes it."""

    reason: str


class LabelRecord(msgspec.Struct, frozen=True):
    """A label as it was given."""

    label: Label
    who: str
    at: str
    hash: str  # of its event
    kind: str  # one of LABEL_EVENTS


class TrialEntry(msgspec.Struct, kw_only=True):
    """A trial as the ledger knows it."""

    id: str
    armed_at: str
    operator: str
    arming: Arming
    labels: list[LabelRecord] = []  # oldest first
    label: Label | None = None  # the one that stands
    seal: Seal | None = None
    lost: str = ""  # why, if its recording is on record as lost

    @property
    def label_hash(self) -> str:
        """What to give `label_trial` as `seen`."""
        return self.labels[-1].hash if self.labels else ""

    @property
    def outcome(self) -> Outcome | None:
        return self.label.outcome if self.label else None

    @property
    def cause(self) -> str:
        return self.label.cause if self.label else ""

    @property
    def contact(self) -> bool | None:
        """The judge's word, which a later note or correction does not change."""
        return self.labels[0].label.contact if self.labels else None

    @property
    def corrected(self) -> bool:
        return bool(self.labels) and self.labels[0].label.outcome != self.outcome

    @property
    def first_labeller(self) -> str | None:
        return self.labels[0].label.by if self.labels else None

    @property
    def by_hand(self) -> bool:
        return self.arming.candidate == TELEOP

    @property
    def hands_s(self) -> float:
        return self.seal.hands_s if self.seal else 0.0

    @property
    def assisted(self) -> bool:
        """Whether a person took over from the candidate."""
        return not self.by_hand and self.hands_s > 0

    @property
    def result(self) -> Result:
        """What `count_outcomes` takes. Only the seal shows that a candidate succeeded unassisted."""
        unproven = self.outcome == "S" and not self.by_hand and self.seal is None
        return None if unproven else result_of(self.outcome, self.assisted)

    @property
    def stop(self) -> str | None:
        """Why motion ended. A judge stops the motors as an operator does, so the label tells them apart."""
        if self.seal and self.first_labeller == "judge" and self.seal.stop in ("operator", "emergency"):
            return "judge"
        return self.seal.stop if self.seal else None

    def add_label(self, event: Event) -> None:
        label = event.read(Label)
        self.labels.append(LabelRecord(label, event.who, event.at, event.hash, event.kind))
        if event.kind == "note" and self.label and self.label.outcome != label.outcome:
            # Written in a copy that had not heard of a correction, which it must not undo.
            label = msgspec.structs.replace(self.label, note=label.note, click=label.click)
        self.label = label


def weightiest_kind(trials: Iterable[TrialEntry]) -> Kind | None:
    """Physical trials before a simulator's, and those before the twin's. Kinds are never pooled."""
    return min((trial.arming.kind for trial in trials), key=KINDS_BY_WEIGHT.index, default=None)


def damage_remedy(trial_id: str) -> str:
    return (
        "Import a bundle that holds a good copy, restore it from a backup, or put it on record as lost with "
        f"`endorsi trials lose {trial_id} --reason TEXT`."
    )


def is_whole(folder: Path, seal: Seal | None) -> bool:
    """Whether a trial's folder holds what was sealed."""
    try:
        return (
            seal is not None
            and all(digest_file(folder / name) == digest for name, digest in seal.files.items())
            and (not (folder / SEAL).exists() or read_json(folder / SEAL, SealFile).seal == seal)
        )
    except (OSError, Refusal):
        return False


def trials_in(workspace: Workspace, events: list[Event]) -> list[TrialEntry]:
    """The trials that these events tell of, in the order of arming."""
    entries: dict[str, TrialEntry] = {}
    for event in events:
        if event.kind not in TRIAL_EVENTS:
            continue
        if event.kind == "arming":
            entries[event.subject] = TrialEntry(
                id=event.subject, armed_at=event.at, operator=event.who, arming=event.read(Arming)
            )
        elif (entry := entries.get(event.subject)) is None:
            raise Refusal(f"the ledger has lost the arming of trial {event.subject}. Run `endorsi verify`.")
        elif event.kind == "seal":
            entry.seal = event.read(Seal).or_fuller(entry.seal)
        elif event.kind == "loss":
            entry.lost = event.read(Loss).reason
        else:
            entry.add_label(event)
    for entry in entries.values():
        if entry.lost and is_whole(workspace.trials / entry.id, entry.seal):
            entry.lost = ""
    return list(entries.values())


def list_trials(workspace: Workspace) -> list[TrialEntry]:
    """Every attempt, with nothing withheld. Readers use `selection.select_trials`."""
    return trials_in(workspace, workspace.ledger.events(*TRIAL_EVENTS))


def trials_with(workspace: Workspace, key: str, value: str) -> list[TrialEntry]:
    """The attempts with this value under a key of their `Arming`. The others are not read."""
    return trials_in(workspace, workspace.ledger.events(*TRIAL_EVENTS, like=Pattern("arming", key, value)))


def find_trial(workspace: Workspace, trial_id: str) -> TrialEntry:
    entries = trials_in(workspace, workspace.ledger.events(*TRIAL_EVENTS, subject=trial_id))
    if not entries:
        raise Refusal(f"there is no trial {trial_id}. `endorsi trials list` shows those there are.")
    return entries[0]


def label_trial(
    workspace: Workspace, trial_id: str, label: Label, who: str | None = None, seen: str | None = None
) -> None:
    """Give a trial its outcome, add a note or a click to it, or correct it. Earlier labels stay on record.

    `seen` is the trial's `label_hash` as the writer was shown it. A label given since is not overwritten.
    """
    label = msgspec.structs.replace(label, cause=_one_spelling(label.cause))
    if len(label.cause) > MAX_CAUSE_CHARACTERS:
        raise Refusal(f"a cause holds at most {MAX_CAUSE_CHARACTERS} characters. Put the rest in a note.")
    if max(len(label.note), len(label.reason)) > MAX_NOTE_CHARACTERS:
        raise Refusal(f"a note or a reason holds at most {MAX_NOTE_CHARACTERS} characters.")
    if label.click and not (label.click[0] >= 0 and all(0 <= share <= 1 for share in label.click[1:])):
        raise Refusal("a click is a frame number, then x and y from 0 to 1.")
    with workspace.ledger.transaction():
        trial = find_trial(workspace, trial_id)
        if seen not in (None, trial.label_hash):
            raise Refusal(
                f"the label of trial {trial_id} has changed since it was shown to you, so nothing was saved. "
                "Look at it as it is now, and try again."
            )
        is_new_click = label.click and not (trial.label and trial.label.click == label.click)
        if is_new_click and label.click and trial.seal and label.click[0] >= trial.seal.frames:
            raise Refusal(
                f"trial {trial_id} has {trial.seal.frames} frames, numbered from 0, so there is no frame "
                f"{label.click[0]} to click on."
            )
        earlier = trial.outcome
        kind = "outcome" if earlier is None else "note" if earlier == label.outcome else "correction"
        if kind == "correction" and not label.reason.strip():
            raise Refusal(f"trial {trial_id} is labelled {earlier}. Give a reason for the correction.")
        workspace.ledger.append(kind, trial_id, label, who)


def _one_spelling(cause: str) -> str:
    """Causes are counted, and recipes act on them, so `Wrong-way` must be `wrong way`."""
    text = " ".join(cause.lower().split())
    spaced = re.sub("[_-]", " ", text)
    return spaced if spaced in CAUSES else text
