"""The scenes that a lab has added to the twin, as the ledger knows them.

A scene can be made again from its mesh, so its folder may be deleted. It may not be changed.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from endorsi.errors import Refusal
from endorsi.evidence.files import check_name, digest_file, digest_value, sync_tree, visible
from endorsi.evidence.ledger_checks import History
from endorsi.evidence.trials import FileName
from endorsi.evidence.workspace import Workspace

REMEDY = "Delete its folder, and add the mesh again."


class Addition(msgspec.Struct, frozen=True):
    """The ledger's `scene` event; its subject is the digest of this entry."""

    name: str
    files: dict[FileName, str]  # name to SHA-256

    def paths(self, workspace: Workspace) -> dict[Path, str]:
        folder = workspace.scenes / check_name(self.name, "scene")
        return {folder / file: digest for file, digest in self.files.items()}


def record_scene(workspace: Workspace, name: str, draft: Path) -> None:
    """Call this before the folder takes its name, so that none is ever there unrecorded."""
    entry = Addition(name, {path.name: digest_file(path) for path in visible(draft)})
    sync_tree(draft)
    workspace.ledger.append("scene", digest_value(entry), entry)


@dataclass(frozen=True)
class Scenes:
    """A workspace's scenes beside the ledger's. One name may have been given to several in turn."""

    sound: dict[str, Addition]  # by digest
    changed: set[str]  # names
    absent: set[str]

    def problems(self) -> Iterator[str]:
        for name in sorted(self.changed):
            yield f"scene {name} was changed after it was added. {REMEDY}"


def inspect_scenes(workspace: Workspace, history: History) -> Scenes:
    added = {}
    for digest, event in history.first("scene").items():
        with suppress(Refusal):  # A damaged row is reported as such.
            added[digest] = event.read(Addition)
    sound = {
        digest: entry
        for digest, entry in added.items()
        if all(path.is_file() and digest_file(path) == own for path, own in entry.paths(workspace).items())
    }
    others = {entry.name for entry in added.values()} - {entry.name for entry in sound.values()}
    changed = {name for name in others if (workspace.scenes / name).exists()}
    return Scenes(sound, changed, others - changed)
