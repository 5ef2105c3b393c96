"""The append-only record of who did what and when, as one hash chain per copy of the workspace."""

import getpass
import os
import platform
import secrets
import sqlite3
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from endorsi.errors import Refusal, not_utf_8
from endorsi.evidence.files import digest_bytes, digest_value
from endorsi.evidence.machine import is_this_machine, machine_marks

T = TypeVar("T")

BUSY_TIMEOUT_S = 60.0  # how long to wait for another writer

SCHEMA_VERSION = 2
SCHEMA = (
    """CREATE TABLE events (
        chain TEXT NOT NULL, turn INTEGER NOT NULL, at TEXT NOT NULL, who TEXT NOT NULL, kind TEXT NOT NULL,
        subject TEXT NOT NULL, data TEXT NOT NULL, previous TEXT NOT NULL, hash TEXT PRIMARY KEY
    )""",
    "CREATE INDEX by_kind ON events (kind, subject)",
    "CREATE INDEX by_turn ON events (turn, chain, hash)",
    # The end of each chain. One that has forked has a row for each further end, named CHAIN+HASH.
    "CREATE TABLE IF NOT EXISTS heads (chain TEXT PRIMARY KEY, hash TEXT NOT NULL)",
    # Which chain a copy writes. A clone of the disk holds the same rows, and finds none for its machine.
    "CREATE TABLE copies (place TEXT NOT NULL, machine TEXT NOT NULL, chain TEXT NOT NULL)",
    *(
        f"CREATE TRIGGER no_{change} BEFORE {change} ON events "
        "BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END"
        for change in ("update", "delete")
    ),
    f"PRAGMA user_version = {SCHEMA_VERSION}",
)
# Format 1 allowed one event a turn in each chain, so its forks could not be merged.
UPGRADE = (
    "CREATE TABLE old_events AS SELECT * FROM events",
    "DROP TABLE events",
    *SCHEMA,
    "INSERT INTO events SELECT * FROM old_events",
    "DROP TABLE old_events",
)


class Event(msgspec.Struct, frozen=True):
    chain: str
    # Greater than that of every event its writer had seen. Order never rests on wall clocks.
    turn: int
    at: str
    who: str
    kind: str
    subject: str
    data: str  # JSON
    previous: str  # the hash of the chain's event before this one; empty for its first
    hash: str

    def read(self, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(self.data, type=kind)
        except msgspec.DecodeError as error:
            raise Refusal(f"ledger event {self.turn} is damaged ({error}). Run `endorsi verify`.") from error

    def knew_of(self, other: "Event", listed: tuple[str, ...] | None) -> bool:
        """Whether this event's writer had seen `other`, given the hashes that it listed.

        Format 1 listed none. Turns of different copies prove nothing, so there the clocks must agree too.
        """
        if listed is not None:
            return other.hash in listed
        return other.turn < self.turn and (other.chain == self.chain or other.at <= self.at)

    def expected_hash(self) -> str:
        return digest_value(msgspec.structs.astuple(self)[:-1])


class Pattern(NamedTuple):
    """Events of a kind whose data has this value under a key, such as `conditions.protocol`."""

    kind: str
    key: str
    value: str


class Ledger:
    """A workspace's events, in SQLite. It is safe to use from several threads and processes."""

    def __init__(self, path: Path, before_adding: Callable[[], None]) -> None:
        self.path = path.resolve()
        self._before_adding = before_adding
        self._place = digest_bytes(os.fsencode(f"{platform.node()}:{self.path}"))[:12]
        self._open = threading.local()

    @staticmethod
    def create(path: Path) -> None:
        with _explaining(path), closing(sqlite3.connect(path)) as database:
            database.executescript(";".join(["BEGIN", *SCHEMA, "COMMIT"]))

    @property
    def chain(self) -> str:
        """The chain of this copy: this folder on this machine. It is empty until the copy first writes."""
        with self._database() as database:
            if not _is_upgraded(database):
                return self._place
            rows = database.execute("SELECT machine, chain FROM copies WHERE place = ?", (self._place,))
            for marks, chain in rows.fetchall():
                if is_this_machine(frozenset(marks.split())):
                    return str(chain)
            return ""

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Keep other writers out, so that a check still holds when its event is appended."""
        with self._database(write=True):
            yield

    def append(self, kind: str, subject: str, data: object, who: str | None = None) -> Event:
        """Record an event. `who` defaults to the login name."""
        with self._database(write=True) as database:
            self._upgrade(database)
            chain = self.chain or self._claim(database, secrets.token_hex(6))
            (turn,) = database.execute("SELECT coalesce(max(turn), 0) + 1 FROM events").fetchone()
            event = Event(
                chain=chain,
                turn=turn,
                at=datetime.now(UTC).isoformat(timespec="milliseconds"),
                who=who or login_name(),
                kind=kind,
                subject=subject,
                data=msgspec.json.encode(data, order="deterministic").decode(),
                previous=self.heads().get(chain, ""),
                hash="",
            )
            event = msgspec.structs.replace(event, hash=event.expected_hash())
            _insert(database, event, chain)
            self._before_adding()
            return event

    def extend(self, events: Sequence[Event]) -> None:
        """Add another copy's events as they are, all or none. Each must follow an event of its chain."""
        with self._database(write=True) as database:
            self._upgrade(database)
            ends = {head: name for name, head in self.heads().items()}
            for event in events:
                before = database.execute(
                    "SELECT chain FROM events WHERE hash = ?", (event.previous,)
                ).fetchone()
                if (event.previous and before != (event.chain,)) or event.hash != event.expected_hash():
                    raise Refusal(f"event {event.turn} does not continue chain {event.chain} of {self.path}.")
                name = ends.pop(event.previous, None)
                if name is None:
                    is_fork = event.chain in ends.values()
                    name = f"{event.chain}+{event.hash[:8]}" if is_fork else event.chain
                ends[event.hash] = name
                _insert(database, event, name)
            # A backup was restored, or a clone wrote in this copy's name. What that chain says of this cart,
            # such as its sign check, can no longer be trusted, so the copy starts another.
            for chain in {event.chain for event in events}:
                database.execute("DELETE FROM copies WHERE chain = ?", (chain,))
            self._before_adding()

    def _upgrade(self, database: sqlite3.Connection) -> None:
        if not _is_upgraded(database):
            for statement in UPGRADE:
                database.execute(statement)
            if self._place in self.heads():
                self._claim(database, self._place)

    def _claim(self, database: sqlite3.Connection, chain: str) -> str:
        database.execute("INSERT INTO copies VALUES (?,?,?)", (self._place, " ".join(machine_marks()), chain))
        return chain

    def events(self, *kinds: str, subject: str | None = None, like: Pattern | None = None) -> list[Event]:
        """Events of these kinds (all, if none is named), oldest first.

        With `like`, only those whose subject also has an event of that pattern.
        """
        conditions, values = ["1"], list(kinds)
        if kinds:
            conditions.append(f"kind IN ({','.join('?' * len(kinds))})")
        if subject is not None:
            conditions.append("subject = ?")
            values.append(subject)
        if like is not None:
            conditions.append(
                "subject IN (SELECT subject FROM events WHERE kind = ? AND json_extract(data, ?) = ?)"
            )
            values += [like.kind, f"$.{like.key}", like.value]
        query = f"SELECT * FROM events WHERE {' AND '.join(conditions)} ORDER BY turn, chain, hash"
        with self._database() as database:
            return [Event(*row) for row in database.execute(query, values)]

    def latest(self, kind: str, subject: str) -> Event | None:
        events = self.events(kind, subject=subject)
        return events[-1] if events else None

    def counts(self, kind: str, key: str) -> Counter[str]:
        """How many events of a kind have each value under a key of their data."""
        with self._database() as database:
            query = "SELECT json_extract(data, ?), count(*) FROM events WHERE kind = ? GROUP BY 1"
            return Counter(dict(database.execute(query, (f"$.{key}", kind))))

    def heads(self) -> dict[str, str]:
        """The newest hash of each chain, and of each of its forks."""
        with self._database() as database:
            return dict(database.execute("SELECT chain, hash FROM heads ORDER BY chain"))

    @contextmanager
    def _database(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        if (enclosing := getattr(self._open, "database", None)) is not None:
            yield enclosing
            return
        uri = f"{self.path.as_uri()}?mode=rw"
        try:
            with (
                _explaining(self.path, write),
                closing(
                    sqlite3.connect(uri, uri=True, timeout=BUSY_TIMEOUT_S, isolation_level=None)
                ) as database,
            ):
                # Deleting the journal is what commits, and only EXTRA makes that outlast a power cut.
                database.execute("PRAGMA synchronous = EXTRA")
                database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                self._open.database = database
                yield database
                database.execute("COMMIT")
                # Here too, or a Ctrl-C in the `finally` would hand a closed connection to the clean-up.
                self._open.database = None
        finally:
            self._open.database = None


def login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError) as error:  # as in a container that is run under a bare user id
        raise Refusal("this user has no login name for the ledger. Set LOGNAME to yours.") from error


def _is_upgraded(database: sqlite3.Connection) -> bool:
    return bool(database.execute("PRAGMA user_version").fetchone()[0] >= SCHEMA_VERSION)


def _insert(database: sqlite3.Connection, event: Event, head: str) -> None:
    database.execute("INSERT INTO events VALUES (?,?,?,?,?,?,?,?,?)", msgspec.structs.astuple(event))
    database.execute("REPLACE INTO heads VALUES (?,?)", (head, event.hash))


@contextmanager
def _explaining(path: Path, write: bool = True) -> Iterator[None]:
    try:
        yield
    except UnicodeEncodeError as error:
        raise Refusal(not_utf_8(error.object)) from error
    except sqlite3.Error as error:
        if write and not os.access(path, os.W_OK) and path.exists():
            raise Refusal(f"{path.parent} is read-only. Work in a copy of it.") from error
        raise Refusal(
            f"cannot use the ledger {path}: {error}. "
            "Check the disk's free space and the file's permissions, or restore it from a backup."
        ) from error
