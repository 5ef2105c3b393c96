"""What the operator is to do next: one candidate's attempts, their own driving, or a protocol."""

import dataclasses
import re
from typing import Protocol

from msgspec.structs import replace

from endorsi.console.messages import Card, Deviate, Gauge, Level, Progress
from endorsi.console.tally import by_condition, halt_warning, history, tally
from endorsi.errors import Refusal
from endorsi.evidence import authorisations, protocols
from endorsi.evidence.candidates import Candidate, load_candidate
from endorsi.evidence.protocols import Slot
from endorsi.evidence.selection import select_trials
from endorsi.evidence.trials import TELEOP, Conditions, TrialEntry
from endorsi.evidence.workspace import Workspace
from endorsi.runtime.session import RigSession

BY_HAND = Card("You drive", instruction="The scope moves only while a control is held.")


@dataclasses.dataclass(frozen=True)
class NextTrial:
    candidate: Candidate | None  # None when a person drives
    conditions: Conditions


class TrialQueue(Protocol):
    def read(self, open_trial: str | None = None) -> tuple[NextTrial | None, Progress]:
        """The attempt that is due, if any is left, and how things stand. Both come from the ledger."""

    def setup_check(self, due: NextTrial) -> NextTrial:
        """The set-up check that may come before this attempt."""

    def deviate(self, request: Deviate, who: str | None) -> None: ...

    def operator(self) -> str | None:
        """Who authorised the attempt that is due or, failing that, who armed the last."""

    def conceal(self, message: str) -> str:
        """A message as this operator may read it."""


def candidate_card(workspace: Workspace, candidate: Candidate) -> Card:
    result = authorisations.latest_preflight(workspace, candidate)
    level: Level = "ok"
    if result and result.hazards:
        level = "bad"
    elif result is None or result.warnings:
        level = "warn"
    return Card(
        title=candidate.name,
        subtitle=candidate.digest[:12],
        instruction=candidate.manifest.instruction,
        preflight=Gauge(level, authorisations.describe_preflight(result)),
    )


def signs_warning(cart: RigSession) -> str:
    """A person may drive an unchecked rig, but what they record could then teach the wrong directions."""
    if cart.rig.is_physical and not authorisations.signs_checked(cart.workspace, cart.rig):
        return "This rig's motor signs are not checked. Run `endorsi rig calibrate` before you record."
    return ""


def hindrance(cart: RigSession, candidate: Candidate | None) -> str:
    """Why this candidate may not be armed, if it may not."""
    try:
        if candidate:
            authorisations.next_authorisation(cart.workspace, candidate, cart.rig)
    except Refusal as refusal:
        return str(refusal)
    return ""


def _operator(cart: RigSession, candidate: Candidate | None, trials: list[TrialEntry]) -> str | None:
    if candidate and not hindrance(cart, candidate):
        return authorisations.next_authorisation(cart.workspace, candidate, cart.rig).who
    return trials[-1].operator if trials else None


class Series:
    """Attempts by one candidate while it has any authorised, or by hand for as long as the person likes."""

    def __init__(self, cart: RigSession, candidate: Candidate | None) -> None:
        self._cart, self._candidate = cart, candidate
        self._conditions = replace(cart.conditions, seed=0)  # the cart, or the twin, draws each seed

    def read(self, open_trial: str | None = None) -> tuple[NextTrial | None, Progress]:
        workspace, candidate = self._cart.workspace, self._candidate
        closed = [trial for trial in self._trials() if trial.id != open_trial]
        counted = [trial for trial in closed if self._belongs(trial)]
        # One that was interrupted in another scene needs its label all the same.
        unlabelled = [trial for trial in closed if not trial.labels and not self._belongs(trial)]
        left = authorisations.attempts_left(workspace, candidate, self._cart.rig) if candidate else None
        progress = Progress(
            card=candidate_card(workspace, candidate) if candidate else BY_HAND,
            # In a blinded protocol, a count that had moved would name the candidate that ran.
            left=None if candidate and protocols.is_under_blinding(workspace, candidate.digest) else left,
            total=tally("all", counted),
            attempts=history(counted, unlabelled),
            warning=signs_warning(self._cart),
            hindrance=hindrance(self._cart, candidate),
        )
        return None if left == 0 else NextTrial(candidate, self._conditions), progress

    def setup_check(self, due: NextTrial) -> NextTrial:
        return NextTrial(due.candidate, replace(due.conditions, setup_check=True))

    def deviate(self, request: Deviate, who: str | None) -> None:
        raise Refusal("only a protocol has deviations. Add a note to the attempt instead.")

    def operator(self) -> str | None:
        """Driving by hand needs no authorisation, so the last driver says nothing of this one."""
        return _operator(self._cart, self._candidate, self._trials()) if self._candidate else None

    def conceal(self, message: str) -> str:
        return message

    def _trials(self) -> list[TrialEntry]:
        """Those on this rig, outside any protocol."""
        steered_by = self._candidate.digest if self._candidate else TELEOP
        trials = select_trials(
            self._cart.workspace,
            candidate=steered_by,
            rig=self._cart.rig.name,
            counting=True,
            setup_checks=True,
        )
        return [trial for trial in trials if not trial.arming.conditions.protocol]

    def _belongs(self, trial: TrialEntry) -> bool:
        return (
            trial.arming.kind == self._cart.kind
            and replace(trial.arming.conditions, seed=0, setup_check=False) == self._conditions
            and not (trial.label and trial.label.by == "judge")
        )


class Schedule:
    """A protocol, from wherever the ledger says it has got to."""

    def __init__(self, cart: RigSession, name: str) -> None:
        self._cart, self._workspace, self._name = cart, cart.workspace, name
        progress = protocols.read_progress(cart.workspace, name)
        if others := {trial.arming.kind for trial in progress.attempts} - {cart.kind}:
            raise Refusal(
                f"protocol {name} holds {min(others)} attempts, and rig {cart.rig.name} would now make "
                f"{cart.kind} ones. The kinds are never pooled: make a new protocol, or change the rig "
                "file back."
            )
        self._blinded = progress.blinded
        self._shown: Slot | None = None
        self._candidates = {
            each.name: load_candidate(cart.workspace, each.digest)
            for each in progress.protocol.conditions
            if each.digest
        }

    def read(self, open_trial: str | None = None) -> tuple[NextTrial | None, Progress]:
        progress = protocols.read_progress(self._workspace, self._name)
        self._blinded = progress.blinded
        slot = next(iter(progress.remaining), None)
        due = NextTrial(self._candidate_of(slot), progress.conditions_of(slot)) if slot else None
        closed = dataclasses.replace(progress, trials=[t for t in progress.trials if t.id != open_trial])
        # The card stays on an attempt until it is labelled.
        self._shown = self._shown if open_trial else slot
        refusal = self.conceal(hindrance(self._cart, self._candidate_of(slot)))
        return due, Progress(
            card=self._card(progress, self._shown) if self._shown else Card("Protocol finished"),
            left=len(progress.remaining),
            total=tally("all", closed.trials),
            conditions=by_condition(closed),
            attempts=history(closed.trials, blinded=progress.blinded),
            protocol=self._name,
            due=slot.number if slot else 0,
            blinded=progress.blinded,
            warning=f"{signs_warning(self._cart)} {halt_warning(progress)}".strip(),
            cue=_cue(progress, slot) if slot else "",
            hindrance=refusal and f"{refusal} To go on without it, press D and end its condition.",
        )

    def setup_check(self, due: NextTrial) -> NextTrial:
        """By hand, so that it neither previews a condition nor uses up one of its attempts."""
        return NextTrial(None, replace(due.conditions, condition=None, setup_check=True))

    def deviate(self, request: Deviate, who: str | None) -> None:
        protocols.record_deviation(
            self._workspace, self._name, request.action, request.reason, who, seen=request.seen
        )

    def operator(self) -> str | None:
        progress = protocols.read_progress(self._workspace, self._name)
        due = self._candidate_of(next(iter(progress.remaining), None))
        return _operator(self._cart, due, progress.trials)

    def conceal(self, message: str) -> str:
        names = [re.escape(word) for each in self._candidates.values() for word in (each.name, each.digest)]
        if self._blinded and any(re.search(rf"(?<!\w){name}(?!\w)", message) for name in names):
            return (
                "the blinded candidate that is due cannot run. A colleague can see why by trying "
                "`endorsi run` with each candidate."
            )
        return message

    def _candidate_of(self, slot: Slot | None) -> Candidate | None:
        return self._candidates.get(slot.condition.name) if slot else None

    def _card(self, progress: protocols.Progress, slot: Slot) -> Card:
        unit = "round" if progress.protocol.order == "interleaved" else "attempt"
        place = f"{unit} {slot.repeat} of {progress.protocol.repeats}"
        place = f"specimen {slot.specimen}, {place}" if slot.specimen else place
        candidate = self._candidate_of(slot)
        if candidate is None:
            return replace(BY_HAND, title=f"{slot.condition.name}: by hand", subtitle=place)
        if progress.blinded:
            return Card("Blinded", place, "The candidate and the results by condition stay hidden.")
        title = slot.condition.name
        if candidate.name != title:
            title += f": {candidate.name}"
        return replace(candidate_card(self._workspace, candidate), title=title, subtitle=place)


def _cue(progress: protocols.Progress, slot: Slot) -> str:
    on_bench = progress.trials[-1].arming.conditions.specimen if progress.trials else None
    return f"Mount specimen {slot.specimen}." if slot.specimen != on_bench else ""
