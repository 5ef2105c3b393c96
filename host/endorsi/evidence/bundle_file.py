"""A bundle on disk: a zip of a whole ledger and of files at their places in a workspace."""

import shutil
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from re import fullmatch

import msgspec

from endorsi.errors import Refusal
from endorsi.evidence.files import new_file
from endorsi.evidence.ledger import Event
from endorsi.evidence.ledger_checks import History
from endorsi.evidence.workspace import FORMAT
from endorsi.progress import progress

INDEX = "bundle.json"
MAX_INDEX_BYTES = 256 << 20
# No part starts with a dot, so no path climbs out of its folder or hides in it.
MEMBER_FORM = r"(candidates|datasets|scenes|trials)(/\w[\w.+-]*)+"


class _Version(msgspec.Struct):
    format: int


class _Index(_Version):
    heads: dict[str, str]
    events: list[Event]


def write_bundle(destination: Path, history: History, root: Path, files: Iterable[Path]) -> None:
    with new_file(destination) as path, zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
        # Videos and weights do not compress, so only the ledger is deflated.
        index = msgspec.json.encode(_Index(FORMAT, history.heads, history.events))
        archive.writestr(INDEX, index, zipfile.ZIP_DEFLATED)
        for file in progress(sorted(files), "Packing", unit="file"):
            archive.write(file, file.relative_to(root))


def read_history(bundle: Path) -> History:
    with _open(bundle) as archive:
        if archive.getinfo(INDEX).file_size > MAX_INDEX_BYTES:
            raise Refusal(f"the ledger in {bundle} is over the limit of {MAX_INDEX_BYTES >> 20} MB.")
        with archive.open(INDEX) as file:
            content = file.read(MAX_INDEX_BYTES)
        if (version := msgspec.json.decode(content, type=_Version).format) > FORMAT:
            raise Refusal(f"{bundle} has format {version}, from a newer EndoRSI. Upgrade EndoRSI.")
        index = msgspec.json.decode(content, type=_Index)
        return History(index.events, index.heads)


def unpack(bundle: Path, root: Path) -> set[Path]:
    """Write the bundle's files under `root`, as plain files whatever the zip says, and return their paths."""
    with _open(bundle) as archive:
        members = [
            member for member in archive.infolist() if member.filename != INDEX and not member.is_dir()
        ]
        for member in members:
            if not fullmatch(MEMBER_FORM, member.filename):
                raise Refusal(f"{bundle} holds {member.filename!r}, which has no place in a bundle.")
        if (size := sum(member.file_size for member in members)) > shutil.disk_usage(root).free:
            raise Refusal(f"{bundle} needs {size / 1e9:.1f} GB, more than the workspace's disk has free.")
        for member in progress(members, "Unpacking", unit="file"):
            archive.extract(member, root)
        return {root / member.filename for member in members}


@contextmanager
def _open(bundle: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(bundle) as archive:
            yield archive
    except (
        zipfile.BadZipFile,
        zlib.error,
        msgspec.DecodeError,
        KeyError,
        EOFError,
        RuntimeError,
        ValueError,
    ) as error:
        raise Refusal(
            f"{bundle} is not a bundle, or is damaged ({error}). Export or copy it again."
        ) from error
