"""The report's account of how the candidates came about: their lineage, and the ledger as a chronology."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from endorsi.analysis.cohorts import Record
from endorsi.analysis.lineage import generations, in_words
from endorsi.analysis.ratings import RATING, REVIEW_END, Rating, ReviewEnd, rater_key
from endorsi.analysis.report.parts import Listing, Section
from endorsi.analysis.tables import Table
from endorsi.evidence import rounds
from endorsi.evidence.authorisations import Authorisation, Preflight, Withdrawal, describe_preflight
from endorsi.evidence.candidates import Candidate
from endorsi.evidence.ledger import Event
from endorsi.evidence.protocols import is_under_blinding
from endorsi.evidence.trials import Arming

# Every trial has these, so the chronology counts the trials instead of listing them.
ROUTINE = ("arming", "outcome", "seal", "seeds", "travel")
MAX_CELL_CHARACTERS = 600


def _listings(name: str, candidate: Candidate) -> Iterator[Listing]:
    if details := candidate.manifest.details:
        lines = (in_words({key: value}) for key, value in details.items())
        yield Listing(f"{name}: what its recipe recorded", "\n".join(filter(None, lines)))
    for file in candidate.manifest.files:
        if file.endswith(".diff"):
            yield Listing(f"{name}: {file}", candidate.read(file).decode(errors="replace"))


def lineage(record: Record) -> Section:
    rows, listings = [], list[Listing]()
    for each in generations(record):
        learned_from = "\n".join(each.learned_from) or None
        changes = "\n".join(each.changes) or None
        rows.append([each.name, each.parent, each.recipe, learned_from, changes, each.digest[:12]])
        if each.candidate:
            listings += _listings(each.name, each.candidate)
    header = ["Candidate", "Parent", "Recipe", "Learned from", "What changed", "Digest"]
    table = Table("candidates", "Every frozen candidate, oldest first.", header, rows)
    return Section("lineage", "Lineage", parts=[table] if rows else [], listings=listings)


def _describe(event: Event, record: Record) -> str:
    if event.kind in rounds.EVENTS:
        return rounds.describe(event)
    if event.kind == "freeze":
        freeze = record.freezes[event.subject]
        origin = f", from {record.name_of(freeze.parent)}" if freeze.parent else ""
        return f"Recipe {freeze.recipe}{origin}"
    if event.kind == "preflight":
        return f"Pre-flight check {describe_preflight(event.read(Preflight))}"
    if event.kind == "authorisation":
        permit = event.read(Authorisation)
        override = f" Pre-flight check overridden: {permit.override}" if permit.override else ""
        return f"{permit.trials} attempts on rig {permit.rig}.{override}"
    if event.kind == "withdrawal":
        withdrawal = event.read(Withdrawal)
        count = "Its" if is_under_blinding(record.workspace, event.subject) else withdrawal.attempts
        return f"{count} unused attempts withdrawn: {withdrawal.reason}"
    if event.kind == REVIEW_END:
        return f"{event.read(ReviewEnd).videos} videos"
    if event.kind == "protocol" and event.subject in record.blinded:
        return "Blinded. Its seed would give its schedule away."
    return re.sub(r"\b[0-9a-f]{64}\b", lambda found: record.name_of(found[0]), in_words(event.read(object)))


def _run_of(event: Event) -> tuple[str, str]:
    """Neighbouring events of one sort and one day are told of together."""
    return "trials" if event.kind in ROUTINE else "ratings" if event.kind == RATING else "", event.at[:10]


def _until(events: Sequence[Event]) -> str:
    return f", until {events[-1].at[11:19]}" * (_time(events[0]) != _time(events[-1]))


def _trial_rows(events: Sequence[Event], record: Record) -> Iterator[list[object]]:
    def what(arming: Arming) -> tuple[str, str]:
        hidden = arming.conditions.protocol in record.blinded
        name = "a blinded protocol" if hidden else record.names.get(arming.digest or "", arming.candidate)
        return name, "set-up" if arming.conditions.setup_check else arming.kind

    if armings := [event for event in events if event.kind == "arming"]:
        armed = Counter(what(event.read(Arming)) for event in armings)
        counts = "; ".join(f"{count} {kind} trials of {name}" for (name, kind), count in armed.items())
        yield [_time(armings[0]), None, "trials", None, counts + _until(armings)]


def _rating_rows(events: Sequence[Event], notes: dict[tuple[str, str], str]) -> Iterator[list[object]]:
    """`notes` holds the note of each rater's last rating of each video so far, and is kept up to date."""
    for rater in dict.fromkeys(rater_key(event.who) for event in events):
        own = [event for event in events if rater_key(event.who) == rater]
        videos = {event.subject for event in own}
        again = sum((rater, video) in notes for video in videos)
        counts = {"videos rated": len(videos) - again, "earlier ratings changed": again}
        text = "; ".join(f"{count} {words}" for words, count in counts.items() if count)
        yield [_time(own[0]), own[0].who, "ratings", None, text + _until(own)]
        for event in own:
            rating = event.read(Rating)
            # A rater's note is shown nowhere else.
            if rating.note not in ("", notes.get((rater, event.subject))):
                yield [_time(event), event.who, "rater's note", event.subject, rating.note]
            notes[rater, event.subject] = rating.note


def _time(event: Event) -> str:
    return event.at[:19].replace("T", " ")


def chronology(record: Record) -> Section:
    """Every kind of event is shown, so a new kind needs no code here."""
    rows: list[list[object]] = []
    listings = []
    notes: dict[tuple[str, str], str] = {}
    for (sort, _), run in groupby(record.events, _run_of):
        events = list(run)
        if sort:
            rows += _trial_rows(events, record) if sort == "trials" else _rating_rows(events, notes)
            continue
        for event in events:
            text = _describe(event, record)
            if len(text) > MAX_CELL_CHARACTERS and event.kind not in rounds.EVENTS:
                listings.append(Listing(f"{_time(event)}, {event.kind}, in full", text))
                text = f"{text[:MAX_CELL_CHARACTERS]}... (in full below)"
            rows.append([_time(event), event.who, event.kind, record.name_of(event.subject), text])
    caption = "The ledger in its own order. Times are UTC, by the clock of the machine that wrote each event."
    table = Table("events", caption, ["Time", "Who", "Event", "Subject", "Record"], rows)
    return Section("chronology", "Chronology", parts=[table] if rows else [], listings=listings)
