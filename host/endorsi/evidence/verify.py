"""Whether a workspace's files are those that its ledger recorded."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import msgspec

from endorsi.errors import Refusal
from endorsi.evidence import datasets
from endorsi.evidence.authorisations import Authorisation
from endorsi.evidence.candidates import SHARED_FOLDER, Freeze, open_candidate
from endorsi.evidence.files import PARTIAL_PREFIX, check_name, digest_file, read_json, visible
from endorsi.evidence.ledger import Event
from endorsi.evidence.ledger_checks import History
from endorsi.evidence.recordings import HEADER, TICKS, Recording, is_running
from endorsi.evidence.round_files import TRANSCRIPT, round_folder
from endorsi.evidence.rounds import Closing
from endorsi.evidence.scenes import inspect_scenes
from endorsi.evidence.trials import SEAL, Arming, SealFile, damage_remedy
from endorsi.evidence.workspace import Workspace
from endorsi.threads import Job, run_jobs

# Yields problems, and "" wherever it can be stopped. It raises the problem that ends it.
Check = Callable[[Event], Iterator[str]]

# While a bundle is imported, a file with this prefix lists the trials that arrive ahead of their events.
IMPORTING_PREFIX = ".importing-"


class Verification(msgspec.Struct, frozen=True):
    ok: bool
    problems: list[str]  # evidence was changed or lost
    notices: list[str]  # work was interrupted, or is kept elsewhere
    checked: dict[str, int]
    heads: dict[str, str]  # the newest hash of each chain, to compare with a report's

    def describe(self) -> str:
        counts = ", ".join(f"{kind}: {count}" for kind, count in self.checked.items())
        ending = "The workspace verifies" if self.ok else "The workspace does NOT verify"
        lines = [
            *(f"Notice: {text}" for text in self.notices),
            *(f"PROBLEM: {text}" for text in self.problems),
        ]
        return "\n".join([*lines, f"{ending} ({counts})."])


@dataclass(frozen=True)
class Damage:
    problems: list[str]  # each a sentence
    subjects: set[str]  # the digests and trial ids that are not whole, those on record as lost included


@dataclass(frozen=True)
class _Listing:
    """A workspace's folders at one moment."""

    folders: list[Path]  # of candidates, datasets and trials
    sealed: set[str]  # trial ids, as are the next two
    ran: set[str]
    arriving: set[str]  # in a bundle that is being imported

    @classmethod
    def read(cls, workspace: Workspace) -> Self:
        trials = visible(workspace.trials)
        sealed = {folder.name for folder in trials if (folder / SEAL).exists()}
        ran = {folder.name for folder in trials if folder.name in sealed or _was_armed(folder)}
        markers = workspace.root.glob(f"{IMPORTING_PREFIX}*")
        arriving = {trial for marker in markers for trial in marker.read_text().split()}
        folders = [*visible(workspace.candidates), *visible(workspace.datasets), *trials]
        return cls(folders, sealed, ran, arriving)


def verify(workspace: Workspace) -> Verification:
    """Check the ledger and every candidate, dataset, trial, round and scene."""
    # Listed before the ledger is read, so that a trial which begins or ends meanwhile is no false alarm.
    listing = _Listing.read(workspace)
    return _Inspection(workspace, History.read(workspace.ledger), listing.sealed).whole(listing)


def find_damage(
    workspace: Workspace, history: History, leave_out: Collection[str], excused: bool = True
) -> Damage:
    """The damage in what a bundle would carry. With `excused`, a loss on record is no problem.

    An attempt too many is part of the record, and travels with it. Transcripts and stray folders stay behind.
    """
    sealed = {trial for trial in history.first("arming") if (workspace.trials / trial / SEAL).exists()}
    return _Inspection(workspace, history, sealed).contents(
        {*leave_out, *history.first("round-end")}, excused
    )


class _Inspection:
    def __init__(self, workspace: Workspace, history: History, sealed: set[str]) -> None:
        self._workspace, self._history, self._sealed = workspace, history, sealed
        self._by_hash = {event.hash: event for event in history.events}
        self._seals = history.seals()
        self._digest = cache(digest_file)  # generations share large files
        self._problems = history.problems()
        self._notices: list[str] = []
        self._checked = {"events": len(history.events)}

    def whole(self, listing: _Listing) -> Verification:
        self._problems += self._history.overruns()
        self.contents((), excused=True)
        self._notices.sort()
        self._notices += self._datasets_elsewhere()
        self._check_scenes()
        self._look_for_partial_writes()
        self._look_for_strays(listing)
        return Verification(
            not self._problems, self._problems, self._notices, self._checked, self._history.heads
        )

    def contents(self, leave_out: Collection[str], excused: bool) -> Damage:
        checks: dict[str, tuple[str, Check]] = {
            "candidate": ("freeze", self._check_candidate),
            "dataset": ("dataset", self._check_dataset),
            "trial": ("arming", self._check_trial),
            "round": ("round-end", self._check_round),
        }
        skipped = {*leave_out, *datasets.kept_elsewhere(self._workspace)}
        losses = self._history.losses() if excused else set()
        damaged = set()
        for noun, (kind, check) in checks.items():
            events = [event for subject, event in self._history.first(kind).items() if subject not in skipped]
            self._checked[f"{noun}s"] = len(events)
            for subject, problems in _on_every_core(check, events, f"Verifying {noun}s").items():
                damaged.add(subject)
                if subject in losses:
                    self._notices.append(f"{noun} {subject} is on record as lost")
                else:
                    self._problems += problems
        return Damage([problem.removesuffix(".") + "." for problem in self._problems], damaged)

    def _check_files(self, owner: str, digests: dict[Path, str]) -> Iterator[str]:
        for path, digest in digests.items():
            if not path.is_file():
                yield f"{owner}: {path.relative_to(self._workspace.root)} is missing"
            elif self._digest(path) != digest:
                yield f"{owner}: {path.relative_to(self._workspace.root)} was changed"

    def _check_candidate(self, event: Event) -> Iterator[str]:
        name = event.read(Freeze).name
        candidate = open_candidate(self._workspace.candidates / event.subject, name)
        if candidate.name != name:
            yield f"candidate {name}: its manifest names it {candidate.name}"
        digests = {candidate.path(file): stored.sha256 for file, stored in candidate.manifest.files.items()}
        yield from self._check_files(f"candidate {name}", digests)

    def _check_dataset(self, event: Event) -> Iterator[str]:
        name = check_name(event.read(datasets.Creation).name, "dataset")
        folder, owner = self._workspace.datasets / name, f"dataset {name}"
        for problem in self._check_files(owner, {folder / datasets.MANIFEST: event.subject}):
            raise Refusal(problem)
        for entry in datasets.open_dataset(folder).manifest.episodes:
            digests = {folder / entry.path / file: digest for file, digest in entry.files.items()}
            yield from self._check_files(owner, digests)
            yield ""

    def _check_trial(self, event: Event) -> Iterator[str]:
        remedy = damage_remedy(event.subject)
        yield from (f"{problem}. {remedy}" for problem in self._trial_problems(event))

    def _trial_problems(self, event: Event) -> Iterator[str]:
        folder, owner = self._workspace.trials / event.subject, f"trial {event.subject}"
        if not folder.is_dir():
            yield f"{owner}: its folder is missing"
            return
        seal, running = self._seals.get(event.subject), is_running(folder)
        if seal and not running:
            yield from self._check_files(
                owner, {folder / name: digest for name, digest in seal.files.items()}
            )
        recording = Recording(folder)
        if event.subject in self._sealed:
            yield from self._check_seal_file(folder)
        elif running:
            self._notices.append(f"{owner} is running")
        elif seal is None and event.subject in self._history.losses():
            yield f"{owner} was never sealed"
        else:
            recording.check_unsealed()
            self._notices.append(f"{owner} was interrupted. The next `run` or `trials label` seals it")
        header = recording.header
        permit = self._by_hash.get(header.arming.authorisation or "")
        if header.id != event.subject or header.arming != event.read(Arming):
            yield f"{owner}: its folder holds another trial than the one in the ledger ({header.id})"
        elif seal and set(header.files) != seal.files.keys():
            yield f"{owner}: its seal does not cover the files that its {HEADER} lists"
        elif permit and permit.read(Authorisation).rig_digest != header.rig.digest:
            yield f"{owner}: its rig differs from the one that was authorised"

    def _check_seal_file(self, folder: Path) -> Iterator[str]:
        stored = read_json(folder / SEAL, SealFile, damage_remedy(folder.name))
        event = self._by_hash.get(stored.ledger_head)
        if event is None:
            yield f"trial {folder.name} is sealed, but the ledger was cut short of its seal"
            return
        is_its_seal = (event.kind, event.subject) == ("seal", folder.name)
        if not is_its_seal or self._seals.get(folder.name) != stored.seal:
            yield f"trial {folder.name}: its {SEAL} is not the seal in the ledger"

    def _check_round(self, event: Event) -> Iterator[str]:
        digest, folder = event.read(Closing).transcript, round_folder(self._workspace, event.subject)
        if digest is None:
            return
        if folder.is_dir() or event.chain == self._workspace.ledger.chain:
            yield from self._check_files(event.subject, {folder / TRANSCRIPT: digest})
        else:
            self._notices.append(f"{event.subject} ran in another workspace, and its transcript is not here")

    def _check_scenes(self) -> None:
        scenes = inspect_scenes(self._workspace, self._history)
        self._checked["scenes"] = len(scenes.sound) + len(scenes.changed)
        self._problems += scenes.problems()
        self._notices += (
            f"scene {name} was added, and its folder is not here" for name in sorted(scenes.absent)
        )

    def _datasets_elsewhere(self) -> Iterator[str]:
        if count := len(datasets.kept_elsewhere(self._workspace) & self._history.first("dataset").keys()):
            yield f"datasets that the ledger names and another workspace holds: {count}"

    def _look_for_partial_writes(self) -> None:
        workspace = self._workspace
        for parent in (
            workspace.root,
            workspace.datasets,
            workspace.candidates,
            workspace.trials,
            workspace.scenes,
        ):
            self._notices += (
                f"{path.relative_to(workspace.root)} is being written, or was interrupted and can be deleted"
                for path in sorted(parent.glob(f"{PARTIAL_PREFIX}*"))
            )

    def _look_for_strays(self, listing: _Listing) -> None:
        workspace = self._workspace
        recorded = {
            workspace.candidates: {SHARED_FOLDER, *self._history.first("freeze")},
            workspace.datasets: set(self._history.first("dataset")),
            workspace.trials: set(self._history.first("arming")),
        }
        for folder in listing.folders:
            subject = self._dataset_digest(folder) if folder.parent == workspace.datasets else folder.name
            if subject in recorded[folder.parent]:
                continue
            if subject in listing.arriving:
                self._notices.append(f"trial {subject} is from an unfinished import. Import its bundle again")
            elif subject in listing.ran:
                self._problems.append(
                    f"trial {subject} ran, but the ledger lacks it: it was cut short or replaced. "
                    "Import a bundle from a copy that knows the trial, or move its folder elsewhere"
                )
            else:
                place = folder.relative_to(workspace.root)
                self._notices.append(f"{place} is not in the ledger, and is ignored")

    def _dataset_digest(self, folder: Path) -> str | None:
        manifest = folder / datasets.MANIFEST
        return self._digest(manifest) if manifest.is_file() else None


def _on_every_core(check: Check, events: list[Event], label: str) -> dict[str, list[str]]:
    """The problems of each subject that has any, in order. Nearly all the time goes in hashing."""
    found: dict[Event, list[str]] = {event: [] for event in events}

    def job(event: Event) -> Job:
        try:
            for problem in check(event):
                found[event].append(problem)
                yield
        except (Refusal, OSError) as error:
            found[event].append(str(error))

    run_jobs([job(event) for event in events], label, "it")
    return {event.subject: [*filter(None, problems)] for event, problems in found.items() if any(problems)}


def _was_armed(folder: Path) -> bool:
    """Ticks are written only after the arming is in the ledger, unless the trial was imported."""
    with suppress(Refusal, OSError):
        if Recording(folder).header.arming.imported:
            return False
    return (folder / TICKS).is_file() and (folder / TICKS).read_bytes().count(b"\n") > 1
