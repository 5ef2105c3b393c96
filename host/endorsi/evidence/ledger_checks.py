"""What the ledger alone can prove: that its chains are whole, and that every trial was allowed."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from endorsi.errors import Refusal
from endorsi.evidence.authorisations import Authorisation
from endorsi.evidence.candidates import CANDIDATE_LOSS
from endorsi.evidence.ledger import Event, Ledger
from endorsi.evidence.trials import LABEL_EVENTS, TELEOP, Arming, Seal

# These events' subjects become the names of folders.
SUBJECT_FORMS = {"freeze": "[0-9a-f]{64}", "dataset": "[0-9a-f]{64}", "arming": r"\w[\w-]{0,63}"}


@dataclass(frozen=True)
class History:
    """A ledger at one moment."""

    events: list[Event]
    heads: dict[str, str]

    @classmethod
    def read(cls, ledger: Ledger) -> Self:
        """Takes no lock, so it works on a read-only copy and never holds up a trial."""
        while True:
            heads, events = ledger.heads(), ledger.events()
            if ledger.heads() == heads:
                return cls(events, heads)

    def first(self, kind: str) -> dict[str, Event]:
        """The first event of a kind for each well-formed subject."""
        found: dict[str, Event] = {}
        for event in self.events:
            if event.kind == kind and _is_well_formed(event):
                found.setdefault(event.subject, event)
        return found

    def seals(self) -> dict[str, Seal]:
        """The seal that stands for each sealed trial."""
        found: dict[str, Seal] = {}
        for event in self.events:
            if event.kind == "seal":
                with suppress(Refusal):  # A damaged row is reported as such.
                    found[event.subject] = event.read(Seal).or_fuller(found.get(event.subject))
        return found

    def losses(self) -> set[str]:
        """The trials and candidates that some copy has put on record as lost."""
        return {event.subject for event in self.events if event.kind in ("loss", CANDIDATE_LOSS)}

    def joined(self, other: "History") -> "History":
        """These events, then those that only `other` has."""
        known = {event.hash for event in self.events}
        return History([*self.events, *(event for event in other.events if event.hash not in known)], {})

    def problems(self) -> list[str]:
        return [*self.chain_problems(), *self._trial_problems()]

    def chain_problems(self) -> Iterator[str]:
        """Rows that were edited or lost. A chain forks, with several heads, where a backup was restored."""
        chains: dict[str, str] = {}
        for event in self.events:
            place = f"ledger row {event.turn} ({event.kind} {str(event.subject)[:24]}) of chain {event.chain}"
            if event.hash != event.expected_hash() or not _is_well_formed(event):
                yield f"{place} was edited"
            if event.previous and chains.get(event.previous) != event.chain:
                yield f"{place} does not follow the row before it: a row was deleted, moved or replaced"
            chains[event.hash] = event.chain
        ends = chains.keys() - {event.previous for event in self.events}
        chains |= {head: name for name, head in self.heads.items()}
        for chain in sorted({chains[end] for end in ends ^ {*self.heads.values()}}):
            yield f"ledger chain {chain} does not end at its recorded head: its last rows were changed"

    def overruns(self) -> Iterator[str]:
        """Trials past the authorised attempts, as when two copies of a workspace use one authorisation."""
        left: dict[str | None, int] = {}
        for event in self.events:
            with suppress(Refusal):  # A damaged row is reported as such.
                if event.kind == "authorisation":
                    left[event.hash] = event.read(Authorisation).trials
                elif event.kind == "arming" and (permit := event.read(Arming).authorisation) in left:
                    left[permit] -= 1
                    if left[permit] < 0:
                        yield f"trial {event.subject} ran after its authorised attempts were used"

    def _trial_problems(self) -> Iterator[str]:
        freezes, armings = self.first("freeze"), self.first("arming")
        permits = {event.hash: event for event in self.events if event.kind == "authorisation"}
        for event in self.events:
            needs_arming = event.kind in ("seal", "loss", *LABEL_EVENTS)
            if needs_arming and not _precedes(armings.get(event.subject), event):
                yield f"trial {event.subject} has a {event.kind} in the ledger, but no arming before it"
            if event.kind != "arming":
                continue
            try:
                arming = event.read(Arming)
                freeze = freezes.get(arming.digest or "")
                permit = permits.get(arming.authorisation or "")
                if event is not armings.get(event.subject):
                    yield f"trial {event.subject} was armed twice"
                elif breach := _breach(event, arming, freeze, permit):
                    yield f"trial {event.subject}: candidate {arming.candidate} {breach}"
            except Refusal:
                yield f"trial {event.subject}: its arming or authorisation in the ledger is damaged"


def _is_well_formed(event: Event) -> bool:
    form = SUBJECT_FORMS.get(event.kind)
    return form is None or bool(re.fullmatch(form, str(event.subject)))


def _precedes(earlier: Event | None, later: Event) -> bool:
    return earlier is not None and earlier.turn < later.turn


def _breach(event: Event, arming: Arming, freeze: Event | None, permit: Event | None) -> str | None:
    if arming.digest is None and arming.candidate == TELEOP:
        return None
    if not _precedes(freeze, event):
        return "was not frozen before it"
    if arming.imported:
        return None
    if permit is None or permit.subject != arming.digest or not _precedes(permit, event):
        return "was not authorised before it"
    allowed = permit.read(Authorisation)
    if allowed.rig != arming.rig:
        return f"was authorised for rig {allowed.rig}, and ran on {arming.rig}"
    return None
