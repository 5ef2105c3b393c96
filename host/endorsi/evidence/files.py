"""Digests, names, and writes that either happen whole or leave nothing."""

import hashlib
import os
import re
import secrets
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from endorsi.errors import Refusal

T = TypeVar("T")

# Readers of a workspace pass over names that start with a dot, so a killed write is never seen.
PARTIAL_PREFIX = ".partial-"


def digest_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digest_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_value(value: object) -> str:
    return digest_bytes(msgspec.json.encode(value, order="sorted"))


def to_json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value, order="deterministic")) + b"\n"


def read_json(path: Path, kind: type[T], remedy: str = "Restore it from a backup.") -> T:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, FileNotFoundError) as error:
        raise Refusal(f"{path} is missing or damaged ({error}). {remedy}") from error


def check_name(name: str, what: str) -> str:
    """Names become file names and command-line words, so they hold no separators."""
    if not re.fullmatch(r"\w[\w.+-]{0,63}", name):
        raise Refusal(
            f"{name!r} cannot name a {what}. Use up to 64 letters, digits and . _ + -, "
            "starting with a letter or digit."
        )
    return name


def visible(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!.]*"))


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sync_tree(folder: Path) -> None:
    """A file outlasts a power cut only if each folder on the way to it does."""
    for path in (*folder.rglob("*"), folder):
        sync(path)


class Flusher:
    """Brings files that are being written to the disk, from a thread of its own."""

    def __init__(self, paths: Sequence[Path], every_s: float) -> None:
        self._paths, self._every_s = paths, every_s
        self._stopping = threading.Event()
        self._error: OSError | None = None

    def start(self) -> None:
        threading.Thread(target=self._run, name="flusher", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def check(self) -> None:
        """Raise what the disk reported, if it has failed."""
        if self._error:
            raise self._error

    def _run(self) -> None:
        try:
            while not self._stopping.wait(self._every_s):
                for path in self._paths:
                    sync(path)
        except OSError as error:
            self._error = error


@contextmanager
def partial(parent: Path) -> Iterator[Path]:
    """An unused, hidden path in `parent`. Whatever is still there on leaving is removed."""
    existing = next(folder for folder in (parent, *parent.parents) if folder.exists())
    if not os.access(existing, os.W_OK):
        raise Refusal(f"{existing.resolve()} is read-only. Write somewhere else, or work in a copy of it.")
    parent.mkdir(parents=True, exist_ok=True)
    path = parent / f"{PARTIAL_PREFIX}{secrets.token_hex(6)}"
    try:
        yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)
        path.unlink(missing_ok=True)


@contextmanager
def new_folder(destination: Path) -> Iterator[Path]:
    """A folder to fill, which takes the name `destination` only if the block succeeds."""
    with partial(destination.parent) as folder:
        folder.mkdir()
        yield folder
        folder.rename(destination)
    sync(destination.parent)


@contextmanager
def new_file(destination: Path) -> Iterator[Path]:
    """A path to write, which takes the name `destination` only if the block succeeds."""
    if destination.exists():
        raise Refusal(f"{destination} exists. Choose another name, or delete it.")
    with partial(destination.parent) as path:
        yield path
        sync(path)
        path.rename(destination)
    sync(destination.parent)


def write_whole(destination: Path, content: bytes) -> None:
    with partial(destination.parent) as path:
        path.write_bytes(content)
        sync(path)
        path.replace(destination)
    sync(destination.parent)
