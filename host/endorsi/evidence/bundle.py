"""Carries a lab's evidence between workspaces, such as a cart's and a workstation's."""

import secrets
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec

from endorsi.errors import Refusal
from endorsi.evidence import candidates, datasets
from endorsi.evidence.bundle_file import read_history, unpack, write_bundle
from endorsi.evidence.files import digest_file, digest_value, partial, sync, sync_tree, visible, write_whole
from endorsi.evidence.ledger_checks import History
from endorsi.evidence.recordings import is_running, open_recording, seal_interrupted
from endorsi.evidence.scenes import Addition, inspect_scenes
from endorsi.evidence.trials import SEAL, is_whole
from endorsi.evidence.verify import IMPORTING_PREFIX, Damage, find_damage
from endorsi.evidence.workspace import Workspace

REPLACED = "replaced"  # where an import puts the damaged or partial folders that it replaces


class Carried(msgspec.Struct, frozen=True):
    """What a bundle holds, or what it added. Also the ledger's `bundle-import` event."""

    events: int
    candidates: int
    trials: int
    datasets: int
    warnings: list[str] = []
    repaired: int = 0  # of those, how many replaced a damaged or partial copy
    scenes: int = 0

    def describe(self) -> str:
        counts = {"candidates": self.candidates, "trials": self.trials, "datasets": self.datasets}
        counts["ledger events"] = self.events
        counts |= {name: count for name in ("scenes", "repaired") if (count := getattr(self, name))}
        return ", ".join(f"{name}: {count}" for name, count in counts.items())


@dataclass(frozen=True)
class _Contents:
    """Some of what a ledger names. Its `subjects` are those of the events that made each thing."""

    candidates: set[str]  # digests
    trials: set[str]  # ids
    datasets: dict[str, str]  # digest to name

    @classmethod
    def named_by(cls, history: History) -> Self:
        names = {
            digest: event.read(datasets.Creation).name for digest, event in history.first("dataset").items()
        }
        return cls(set(history.first("freeze")), set(history.first("arming")), names)

    def subjects(self) -> set[str]:
        return {*self.candidates, *self.trials, *self.datasets}

    def without(self, subjects: Collection[str]) -> "_Contents":
        names = {digest: name for digest, name in self.datasets.items() if digest not in subjects}
        return _Contents(self.candidates.difference(subjects), self.trials.difference(subjects), names)

    def folders(self, workspace: Workspace) -> dict[str, Path]:
        return {
            **{digest: workspace.candidates / digest for digest in self.candidates},
            **{trial: workspace.trials / trial for trial in self.trials},
            **{digest: workspace.datasets / name for digest, name in self.datasets.items()},
        }

    def files(self, workspace: Workspace) -> set[Path]:
        files = {
            workspace.trials / trial / name
            for trial in self.trials
            for name in (*open_recording(workspace, trial).header.files, SEAL)
        }
        for digest in self.candidates:
            candidate = candidates.open_candidate(workspace.candidates / digest)
            files |= {candidate.folder / candidates.MANIFEST, *candidate.paths().values()}
        for name in self.datasets.values():
            files |= {*datasets.open_dataset(workspace.datasets / name).files()}
        return files

    def count(self, events: int) -> Carried:
        return Carried(events, len(self.candidates), len(self.trials), len(self.datasets))


def export_bundle(
    workspace: Workspace, destination: Path, since: Path | None = None, dataset_names: Collection[str] = ()
) -> Carried:
    """The whole ledger, the named datasets, and whatever else the bundle `since` lacks."""
    if destination.exists():
        raise Refusal(f"{destination} exists, and is not replaced. Choose another name.")
    wanted = {datasets.load_dataset(workspace, name).digest for name in dataset_names}
    earlier = read_history(since) if since else History([], {})
    seal_interrupted(workspace)
    history = History.read(workspace.ledger)
    named, seals = _Contents.named_by(history), history.seals()
    sent = {
        *earlier.first("freeze"),
        *(trial for trial, seal in earlier.seals().items() if seal == seals.get(trial)),
    }
    sent -= earlier.losses()
    left_out = sent | (named.datasets.keys() - wanted)
    damage = find_damage(workspace, history, left_out)
    scenes = inspect_scenes(workspace, history)
    if problems := [*damage.problems, *scenes.problems()]:
        raise Refusal(f"nothing was exported, because {problems[0]} `endorsi verify` lists every problem.")
    contents = named.without(left_out | damage.subjects)
    running = [t for t in contents.trials if t not in seals or is_running(workspace.trials / t)]
    if running:
        raise Refusal(f"trial {running[0]} is running. Export when it has ended.")
    shared_before = {
        path
        for digest in (sent & named.candidates) - history.losses()
        for path in _Contents({digest}, set(), {}).files(workspace)
    }
    new_scenes = [scenes.sound[digest] for digest in scenes.sound.keys() - earlier.first("scene")]
    files = (contents.files(workspace) - shared_before) | _scene_files(workspace, new_scenes)
    write_bundle(destination, history, workspace.root, files)
    return msgspec.structs.replace(contents.count(len(history.events)), scenes=len(new_scenes))


def _scene_files(workspace: Workspace, scenes: Iterable[Addition]) -> set[Path]:
    return {path for scene in scenes for path in scene.paths(workspace)}


def import_bundle(workspace: Workspace, bundle: Path) -> Carried:
    """Verify a bundle in a folder of its own, then add what is new and repair what is damaged here."""
    theirs = read_history(bundle)
    with partial(workspace.root) as root:
        staging = Workspace.create(root)
        carried = _stage(bundle, theirs, staging, workspace)
        seal_interrupted(workspace)
        # Hashed and flushed before the ledger is locked, which would hold up the label of a running trial.
        ours = History.read(workspace.ledger)
        damage = find_damage(workspace, ours, _Contents.named_by(ours).subjects() - carried.subjects())
        files = _wanted(carried, theirs, ours, damage, workspace).files(staging)
        folders = {folder for file in files for folder in file.parents if staging.root in folder.parents}
        for path in files | folders:
            sync(path)
        with workspace.ledger.transaction():
            added = _merge(bundle, theirs, carried, damage, staging, workspace)
        scenes, clashes = _move_scenes_in(staging, workspace)
    _marker(workspace, theirs).unlink(missing_ok=True)
    return msgspec.structs.replace(added, scenes=scenes, warnings=[*clashes, *added.warnings])


def _marker(workspace: Workspace, theirs: History) -> Path:
    return workspace.root / f"{IMPORTING_PREFIX}{digest_value(theirs.heads)[:12]}"


def _stage(bundle: Path, theirs: History, staging: Workspace, workspace: Workspace) -> _Contents:
    """Lay the bundle out as a workspace, verify that, and return what it holds."""
    faults = list(theirs.chain_problems())
    if not faults:
        staging.ledger.extend(theirs.events)
        files = unpack(bundle, staging.root)
        _link_shared_files(workspace, staging)
        named = _Contents.named_by(theirs)
        absent = {
            subject
            for subject, folder in named.folders(staging).items()
            if not _holds(folder, subject, named)
        }
        carried = named.without(absent)
        scenes = inspect_scenes(staging, theirs)
        faults = [*find_damage(staging, theirs, absent, excused=False).problems, *scenes.problems()]
    if not faults:
        expected = carried.files(staging) | _scene_files(staging, scenes.sound.values())
        faults += [
            f"{path.relative_to(staging.root)} belongs to nothing" for path in sorted(files - expected)
        ]
        faults += [
            f"{path.relative_to(staging.root)} is missing" for path in sorted(expected) if not path.exists()
        ]
    if faults:
        reason = faults[0].replace(f"{staging.root}/", "").partition(". ")[0].removesuffix(".")
        raise Refusal(f"{bundle} does not verify, and nothing was imported: {reason}. Export it again.")
    return carried


def _holds(folder: Path, subject: str, named: _Contents) -> bool:
    """Whether a folder is the subject's. Two workspaces may each have given one name to a dataset."""
    if subject in named.datasets and folder.is_dir():
        digest = datasets.open_dataset(folder).digest
        return digest == subject or digest not in named.datasets
    return folder.is_dir()


def _link_shared_files(workspace: Workspace, staging: Workspace) -> None:
    """A backbone that the receiver already has is not sent again."""
    shared = staging.candidates / candidates.SHARED_FOLDER
    shared.mkdir(exist_ok=True)
    for path in visible(workspace.candidates / candidates.SHARED_FOLDER):
        if not (shared / path.name).exists():
            (shared / path.name).symlink_to(path)


def _wanted(
    carried: _Contents, theirs: History, ours: History, damage: Damage, workspace: Workspace
) -> _Contents:
    """What a bundle holds that is new here, or better than what is here."""
    held = _Contents.named_by(ours).subjects() - datasets.kept_elsewhere(workspace) - damage.subjects
    own, offered = ours.seals(), theirs.seals()
    standing = ours.joined(theirs).seals()
    for trial in carried.trials:
        if offered.get(trial) != standing.get(trial) or is_running(workspace.trials / trial):
            held.add(trial)
        elif own.get(trial) != standing.get(trial):
            held.discard(trial)
    return carried.without(held)


def _merge(
    bundle: Path,
    theirs: History,
    carried: _Contents,
    damage: Damage,
    staging: Workspace,
    workspace: Workspace,
) -> Carried:
    ours = History.read(workspace.ledger)
    merged = ours.joined(theirs)
    known = _Contents.named_by(ours).subjects()
    own_seals = ours.seals()
    new = _Contents.named_by(theirs).without(known - datasets.kept_elsewhere(workspace))
    fuller = {trial for trial, seal in merged.seals().items() if seal != own_seals.get(trial)}
    if lacking := sorted((new.candidates | new.trials | fuller) - carried.subjects() - merged.losses()):
        raise Refusal(
            f"{bundle} relies on {lacking[0]}, which this workspace lacks. "
            "Import the earlier bundle first, or export again without --since."
        )
    arriving = _wanted(carried, theirs, ours, damage, workspace)
    clashes = {}
    for digest, name in arriving.datasets.items():
        folder = workspace.datasets / name
        if digest in new.datasets and folder.exists() and datasets.open_dataset(folder).digest != digest:
            clashes[digest] = _clash("dataset", name)
    arriving = arriving.without(clashes)
    repaired = (arriving.subjects() & known) - new.subjects()
    events = merged.events[len(ours.events) :]
    added = msgspec.structs.replace(arriving.count(len(events)), repaired=len(repaired))
    if events or arriving.subjects():
        write_whole(_marker(workspace, theirs), "\n".join(arriving.trials).encode())
        _move_in(arriving, repaired, merged, staging, workspace)
        for digest in new.without(arriving.datasets).datasets:
            write_whole(workspace.datasets / datasets.ELSEWHERE / digest, b"")
        workspace.ledger.extend(events)
        workspace.ledger.append("bundle-import", digest_value(theirs.heads), added)
    warnings = [*clashes.values(), *History.read(workspace.ledger).overruns()]
    return msgspec.structs.replace(added, warnings=warnings)


def _move(source: Path, is_unsound: bool, staging: Workspace, workspace: Workspace) -> None:
    """Move a staged path to its place. A sound one that is already there is from an interrupted import."""
    destination = workspace.root / source.relative_to(staging.root)
    if destination.exists() and is_unsound:
        (workspace.root / REPLACED).mkdir(exist_ok=True)
        destination.rename(workspace.root / REPLACED / f"{destination.name}-{secrets.token_hex(2)}")
    if not destination.exists():
        destination.parent.mkdir(exist_ok=True)
        source.rename(destination)


def _move_scenes_in(staging: Workspace, workspace: Workspace) -> tuple[int, list[str]]:
    """How many arrived, and a warning for each whose name is taken. The ledgers are merged by now."""
    history = History.read(workspace.ledger)
    offered, own = inspect_scenes(staging, history).sound, inspect_scenes(workspace, history)
    names = {offered[digest].name for digest in offered.keys() - own.sound.keys()}
    taken = names & {scene.name for scene in own.sound.values()}
    for name in names - taken:
        sync_tree(staging.scenes / name)
        _move(staging.scenes / name, name in own.changed, staging, workspace)
        sync(workspace.scenes)
    return len(names - taken), [_clash("scene", name) for name in sorted(taken)]


def _clash(kind: str, name: str) -> str:
    return f"{kind} {name} was not imported: this workspace has another of that name"


def _move_in(
    arriving: _Contents, repaired: set[str], merged: History, staging: Workspace, workspace: Workspace
) -> None:
    shared, seals = workspace.candidates / candidates.SHARED_FOLDER, merged.seals()
    for path in visible(staging.candidates / candidates.SHARED_FOLDER):
        own = shared / path.name
        is_damaged = (
            bool(repaired) and not path.is_symlink() and own.exists() and digest_file(own) != own.name
        )
        _move(path, is_damaged, staging, workspace)
    for subject, folder in arriving.folders(staging).items():
        is_partial = subject in seals and not is_whole(workspace.trials / subject, seals[subject])
        _move(folder, subject in repaired or is_partial, staging, workspace)
    for folder in filter(Path.exists, (shared, workspace.candidates, workspace.trials, workspace.datasets)):
        sync(folder)
    for digest in arriving.datasets:
        (workspace.datasets / datasets.ELSEWHERE / digest).unlink(missing_ok=True)
