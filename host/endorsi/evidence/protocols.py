"""Trial protocols: a schedule fixed before the first attempt. Progress is read from the ledger alone."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec

from endorsi.errors import Refusal
from endorsi.evidence.authorisations import attempts_left
from endorsi.evidence.candidates import load_candidate
from endorsi.evidence.files import check_name, digest_value
from endorsi.evidence.trials import MAX_NOTE_CHARACTERS, TELEOP, Conditions, TrialEntry, trials_with
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rigs import load_rig

Order = Literal["interleaved", "block"]
Action = Literal["note", "postpone", "skip", "skip-specimen", "end-condition"]

MAX_ATTEMPTS = 10_000


class Condition(msgspec.Struct, frozen=True):
    name: str
    digest: str | None  # of the candidate; None when a person drives


class TrialProtocol(msgspec.Struct, frozen=True, kw_only=True):
    """The ledger's `protocol` event; its subject is the protocol's name."""

    rig: str
    conditions: tuple[Condition, ...]  # the first is the reference
    specimens: tuple[str, ...] = ()
    repeats: int  # attempts per condition and specimen
    order: Order = "interleaved"
    seed: int
    blind: bool = False
    stop_after: int = 3  # emergency stops in a row that end a condition
    scene: str | None = None


class Deviation(msgspec.Struct, frozen=True):
    """The ledger's `deviation` event; its subject is the protocol's name."""

    reason: str
    action: Action
    slot: int  # the number of the attempt that was due, or of one of the condition that was ended


class _About(msgspec.Struct, frozen=True):
    """Part of a `deviation` or an `unblinding`. Two copies may each have made a protocol of one name."""

    seeds: tuple[int, ...] | None = None  # of the protocols that it concerns; format 1 did not say

    def concerns(self, protocol: TrialProtocol) -> bool:
        return self.seeds is None or protocol.seed in self.seeds


@dataclass(frozen=True)
class Slot:
    number: int  # from 1, in the planned order
    specimen: str | None
    repeat: int
    condition: Condition


def _drawn(*key: object) -> int:
    """Hashes rather than a generator, so that a seed gives one schedule in every version of Python."""
    return int(digest_value(key)[:12], 16)


def schedule(protocol: TrialProtocol) -> list[Slot]:
    """Specimen by specimen. Interleaved: every condition once a round. Block: one condition at a time."""

    def shuffled(*key: object) -> list[Condition]:
        return sorted(protocol.conditions, key=lambda condition: _drawn(protocol.seed, condition.name, *key))

    repeats = range(1, protocol.repeats + 1)
    cells: list[tuple[str | None, int, Condition]] = []
    for specimen in protocol.specimens or (None,):
        if protocol.order == "block":
            cells += [(specimen, repeat, each) for each in shuffled(specimen) for repeat in repeats]
        else:
            cells += [(specimen, repeat, each) for repeat in repeats for each in shuffled(specimen, repeat)]
    return [Slot(number, *cell) for number, cell in enumerate(cells, 1)]


@dataclass(frozen=True)
class Progress:
    name: str
    protocol: TrialProtocol
    blinded: bool  # until `unblind`
    trials: list[TrialEntry]  # in the order of arming, set-up checks too
    deviations: list[Deviation]
    halted: list[str]  # the conditions that the stop rule has ended
    remaining: list[Slot]  # in the order in which they are due

    @property
    def attempts(self) -> list[TrialEntry]:
        return [trial for trial in self.trials if not trial.arming.conditions.setup_check]

    def conditions_of(self, slot: Slot) -> Conditions:
        return Conditions(
            scene=self.protocol.scene,
            seed=_drawn(self.protocol.seed, slot.number),
            protocol=self.name,
            condition=slot.condition.name,
            specimen=slot.specimen,
        )


def protocol_names(workspace: Workspace) -> list[str]:
    return list(dict.fromkeys(event.subject for event in workspace.ledger.events("protocol")))


def parse_condition(workspace: Workspace, text: str) -> Condition:
    """From `CANDIDATE` or `LABEL=CANDIDATE`, where the candidate `teleop` is a person."""
    label, _, reference = (part.strip() for part in text.rpartition("="))
    return Condition(
        label or reference, None if reference == TELEOP else load_candidate(workspace, reference).digest
    )


def create_protocol(workspace: Workspace, name: str, protocol: TrialProtocol, who: str | None = None) -> None:
    check_name(name, "protocol")
    conditions = [condition.name for condition in protocol.conditions]
    for what, names in (("condition", conditions), ("specimen", protocol.specimens)):
        if len(set(names)) < len(names) or not all(each.strip() for each in names):
            raise Refusal(f"a {what} is empty or named twice. Give each its own name.")
    if not 0 < len(conditions) * max(len(protocol.specimens), 1) * protocol.repeats <= MAX_ATTEMPTS:
        raise Refusal(f"a protocol holds from 1 to {MAX_ATTEMPTS} attempts. Change --repeats.")
    with workspace.ledger.transaction():
        if name in protocol_names(workspace):
            raise Refusal(
                f"there is already a protocol {name}, and none is ever changed. Choose another name."
            )
        workspace.ledger.append("protocol", name, protocol, who)


def load_protocol(workspace: Workspace, name: str) -> TrialProtocol:
    """If two copies have each made one of this name, each goes on with its own."""
    events, own = workspace.ledger.events("protocol", subject=name), workspace.ledger.chain
    event = max(events, key=lambda event: event.chain == own, default=None)
    if event is None:
        raise Refusal(f"there is no protocol {name}. `endorsi protocol list` shows those there are.")
    return event.read(TrialProtocol)


def _named(workspace: Workspace, name: str) -> list[TrialProtocol]:
    return [event.read(TrialProtocol) for event in workspace.ledger.events("protocol", subject=name)]


def _still_blind(workspace: Workspace, name: str) -> list[TrialProtocol]:
    ended = [event.read(_About) for event in workspace.ledger.events("unblinding", subject=name)]
    return [
        each for each in _named(workspace, name) if each.blind and not any(e.concerns(each) for e in ended)
    ]


def is_blinded(workspace: Workspace, name: str) -> bool:
    """Whether any protocol of this name is blind. Two copies may each have made one."""
    return bool(_still_blind(workspace, name))


def blinded_protocols(workspace: Workspace) -> list[str]:
    return [name for name in protocol_names(workspace) if is_blinded(workspace, name)]


def is_under_blinding(workspace: Workspace, digest: str) -> bool:
    """Whether a count of this candidate's attempts would tell which trials were its."""
    protocols = (each for name in protocol_names(workspace) for each in _still_blind(workspace, name))
    return any(condition.digest == digest for protocol in protocols for condition in protocol.conditions)


def unblind(workspace: Workspace, name: str, reason: str, who: str | None = None) -> None:
    with workspace.ledger.transaction():
        progress = read_progress(workspace, name)
        if not progress.blinded:
            raise Refusal(
                f"protocol {name} is not blinded. `endorsi protocol show {name}` shows its results."
            )
        if progress.remaining and not reason.strip():
            raise Refusal(f"protocol {name} has {len(progress.remaining)} attempts left. Give a --reason.")
        # Another copy's protocol of this name may still be running, so it takes a second unblinding.
        blind = _still_blind(workspace, name)
        seeds = [each.seed for each in ([progress.protocol] if progress.protocol in blind else blind)]
        data = {"reason": reason.strip() or "finished", "attempts_left": len(progress.remaining)}
        workspace.ledger.append("unblinding", name, data | {"seeds": seeds}, who)


def record_deviation(
    workspace: Workspace,
    name: str,
    action: Action,
    reason: str,
    who: str | None = None,
    seen: int | None = None,
    condition: str | None = None,
) -> None:
    """Depart from the schedule at the attempt that is due, or at the next one of `condition`.

    `seen` is the number of the slot that the writer was shown. A note changes nothing, and goes with that.
    """
    if not 0 < len(reason.strip()) <= MAX_NOTE_CHARACTERS:
        raise Refusal(f"a deviation needs a reason, of at most {MAX_NOTE_CHARACTERS} characters.")
    with workspace.ledger.transaction():
        progress = read_progress(workspace, name)
        if condition and progress.blinded:
            raise Refusal(f"protocol {name} is blinded, and this would show how far {condition} has got.")
        due = next((s.number for s in progress.remaining if condition in (None, s.condition.name)), 0)
        if action == "note":
            due = due if seen is None else seen
        elif not due:
            of = f" of a condition {condition}" if condition else ""
            raise Refusal(f"protocol {name} has no attempt{of} left, so there is nothing to {action}.")
        elif seen not in (None, due):
            raise Refusal(
                "another attempt is now due than the one that was shown to you, so nothing was recorded. "
                "Look at the schedule as it is now, and try again."
            )
        data = msgspec.structs.asdict(Deviation(reason.strip(), action, due))
        workspace.ledger.append("deviation", name, data | {"seeds": [progress.protocol.seed]}, who)


def read_progress(workspace: Workspace, name: str) -> Progress:
    protocol = load_protocol(workspace, name)
    others = (each for each in _named(workspace, name) if each.seed != protocol.seed)
    foreign = {_drawn(each.seed, slot.number) for each in others for slot in schedule(each)}
    named = trials_with(workspace, "conditions.protocol", name)
    trials = [trial for trial in named if trial.arming.conditions.seed not in foreign]
    events = workspace.ledger.events("deviation", subject=name)
    deviations = [event.read(Deviation) for event in events if event.read(_About).concerns(protocol)]
    halted = [each.name for each in protocol.conditions if _halted(each, trials, protocol.stop_after)]
    slots = schedule(protocol)
    for deviation in deviations:
        slots = _after(deviation, slots)
    remaining = [slot for slot in _unused(slots, trials) if slot.condition.name not in halted]
    return Progress(name, protocol, is_blinded(workspace, name), trials, deviations, halted, remaining)


def unauthorised_attempts(workspace: Workspace, name: str) -> dict[str, int]:
    """By candidate name. A protocol authorises nothing, and to run out halfway would break its blinding.

    While it is blinded these are upper bounds, since a true count would tell which candidate ran last.
    """
    progress = read_progress(workspace, name)
    rig = load_rig(workspace, progress.protocol.rig)
    due = Counter(slot.condition.digest for slot in progress.remaining)
    # In the order of the conditions, since which are due, and in what order, may be secret.
    digests = [c.digest for c in progress.protocol.conditions if progress.blinded or due[c.digest]]
    candidates = [load_candidate(workspace, digest) for digest in digests if digest]
    missing = {c.name: due[c.digest] - attempts_left(workspace, c, rig) for c in candidates}
    if progress.blinded:
        planned = Counter(slot.condition.digest for slot in schedule(progress.protocol))
        return {c.name: min(planned[c.digest], due.total()) for c in candidates if missing[c.name] > 0}
    return {candidate: count for candidate, count in missing.items() if count > 0}


def _unused(slots: Sequence[Slot], trials: Sequence[TrialEntry]) -> Iterator[Slot]:
    """Arming uses a slot up, whatever became of the attempt. A set-up check names no condition."""
    armed = Counter((t.arming.conditions.condition, t.arming.conditions.specimen) for t in trials)
    for slot in slots:
        armed[slot.condition.name, slot.specimen] -= 1
        if armed[slot.condition.name, slot.specimen] < 0:
            yield slot


def _halted(condition: Condition, trials: Sequence[TrialEntry], stop_after: int) -> bool:
    """An unlabelled attempt neither lengthens a run of emergency stops nor ends it."""
    outcomes = "".join(t.outcome or "" for t in trials if t.arming.conditions.condition == condition.name)
    return "E" * stop_after in outcomes


def _after(deviation: Deviation, slots: list[Slot]) -> list[Slot]:
    due = next((slot for slot in slots if slot.number == deviation.slot), None)
    if due is None or deviation.action == "note":
        return slots
    if deviation.action == "end-condition":
        return [slot for slot in slots if slot.condition != due.condition]
    if deviation.action == "skip-specimen":
        return [slot for slot in slots if slot.specimen != due.specimen]
    end = max(place for place, slot in enumerate(slots) if slot.specimen == due.specimen)
    others = [slot for slot in slots if slot is not due]
    return others if deviation.action == "skip" else [*others[:end], due, *others[end:]]
