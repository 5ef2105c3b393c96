"""The folder that holds a lab's evidence."""

import os
import tomllib
from pathlib import Path
from typing import Self

from endorsi.errors import Refusal
from endorsi.evidence.files import partial, write_whole
from endorsi.evidence.ledger import Ledger

FORMAT = 2
MARKER = "endorsi.toml"
LEDGER = "ledger.sqlite"


class Workspace:
    def __init__(self, root: Path) -> None:
        self._format = _read_format(root)
        self.root = root.resolve()
        self.rigs = self.root / "rigs"
        self.datasets = self.root / "datasets"
        self.candidates = self.root / "candidates"
        self.trials = self.root / "trials"
        self.scenes = self.root / "scenes"
        self.ledger = Ledger(self.root / LEDGER, before_adding=self._upgrade)

    def __reduce__(self) -> tuple[type[Self], tuple[Path]]:
        """A worker process opens the folder for itself."""
        return type(self), (self.root,)

    @property
    def is_writable(self) -> bool:
        return os.access(self.root, os.W_OK) and os.access(self.ledger.path, os.W_OK)

    @classmethod
    def create(cls, root: Path) -> Self:
        """Make a workspace, or open the one that is already there."""
        if not (root / MARKER).exists():
            for name in ("rigs", "datasets", "candidates", "trials"):
                (root / name).mkdir(parents=True, exist_ok=True)
            if not (root / LEDGER).exists():
                with partial(root) as path:
                    Ledger.create(path)
                    path.rename(root / LEDGER)
            _write_marker(root)
        return cls(root)

    def _upgrade(self) -> None:
        """An older release would misread what is about to be stored, so from now on it must refuse."""
        if self._format < FORMAT:
            _write_marker(self.root)
            self._format = FORMAT


def _write_marker(root: Path) -> None:
    write_whole(root / MARKER, f"format = {FORMAT}\n".encode())


def _read_format(root: Path) -> int:
    marker = root / MARKER
    if root.is_file():
        raise Refusal(
            f"{root} is a file, and a workspace is a folder. Unpack it, or use `endorsi bundle import`."
        )
    if not marker.is_file():
        raise Refusal(
            f"{root.resolve()} is not a workspace: it has no {MARKER}. "
            "Name one with -w DIR, or make one with `endorsi init DIR`."
        )
    try:
        found = tomllib.loads(marker.read_text("utf-8-sig")).get("format")
    except ValueError as error:
        raise Refusal(f"{marker} is damaged ({error}). Restore it from a backup.") from error
    if not isinstance(found, int) or found < 1:
        raise Refusal(f"{marker} names no format version. Restore it from a backup.")
    if found > FORMAT:
        raise Refusal(
            f"{root} has format {found}, from a newer EndoRSI; this one reads format {FORMAT}. "
            "Upgrade EndoRSI."
        )
    return found
