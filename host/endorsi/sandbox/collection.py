"""Picks the source, or what a recipe saved, out of a scratch folder, trusting nothing in it.

No command is running and the folder is locked, so what is checked here is what is then copied.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from endorsi.errors import Refusal
from endorsi.evidence.candidates import GRAPH
from endorsi.evidence.files import check_name
from endorsi.runtime.graph import graph_files
from endorsi.sandbox.layout import KEPT_WEIGHTS, PROPOSAL, RECIPE, SUBMISSION, WORK, Proposal

SOURCE_SUFFIXES = (".py", ".sh", ".json", ".toml", ".yaml", ".md")
WEIGHT_SUFFIXES = (".safetensors", ".json", ".sha256")
# Graph data lies beside the graph in a candidate, where no other name could be taken for trusted weights.
DATA_SUFFIXES = (".bin", ".data")
MAX_FILES, MAX_DEPTH, MAX_SOURCE_BYTES = 200, 8, 2 << 20


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refusal(f"cannot read {Path(error.filename or SUBMISSION).name}: {error.strerror}.") from error


@_reading()
def collect_policy(scratch: Path, max_bytes: int) -> tuple[Proposal, dict[str, Path]]:
    """The submission's settings, and its files by their names in a candidate."""
    folder = scratch / SUBMISSION
    if folder.is_symlink():
        raise Refusal(f"{SUBMISSION} is a symbolic link. Make it a folder.")
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    _check_files(paths, max_bytes, f"{SUBMISSION}/")
    if folder / GRAPH not in paths:
        raise Refusal(f"{RECIPE} made no {SUBMISSION}/{GRAPH}. End it with `api.save`.")
    files = graph_files(folder / GRAPH)
    if odd := [name for name in files if name != GRAPH and not name.endswith(DATA_SUFFIXES)]:
        raise Refusal(f"the graph's data file {odd[0]!r} must end in {' or '.join(DATA_SUFFIXES)}.")
    for path in paths:
        if path.name in files or path.name == PROPOSAL:
            continue
        if path.suffix not in WEIGHT_SUFFIXES:
            raise Refusal(f"{path.name!r} cannot be kept. Weights go in {', '.join(WEIGHT_SUFFIXES)}.")
        files[KEPT_WEIGHTS + path.name] = path
    return _proposal(folder / PROPOSAL), files


def _proposal(path: Path) -> Proposal:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Proposal) if path.exists() else Proposal()
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Refusal(
            f"{SUBMISSION}/{PROPOSAL} is invalid: {error}. "
            f"It may set {', '.join(Proposal.__struct_fields__)}, and never a robot, limits or scores."
        ) from error


@_reading()
def collect_source(scratch: Path) -> dict[str, bytes]:
    """By path in the scratch folder."""
    paths = [path for path in _walk(scratch, scratch) if path.suffix in SOURCE_SUFFIXES]
    _check_files(paths, MAX_SOURCE_BYTES, f"the source (all but {WORK}/ and {SUBMISSION}/)")
    if scratch / RECIPE not in paths:
        raise Refusal(f"there is no {RECIPE}. Write the script that makes the policy.")
    names = [path.relative_to(scratch) for path in sorted(paths)]
    # Now, since a name that no candidate can keep would otherwise be refused only after the training.
    for name in names:
        for part in name.parts:
            check_name(part, f"source file or folder (all but {WORK}/ is source)")
    return {str(name): (scratch / name).read_bytes() for name in names}


def _walk(folder: Path, scratch: Path) -> Iterator[Path]:
    """Whatever is not a folder, without following a link."""
    if len(folder.relative_to(scratch).parts) > MAX_DEPTH:
        raise Refusal(f"the source is nested more than {MAX_DEPTH} folders deep.")
    with os.scandir(folder) as entries:
        for entry in entries:
            path = Path(entry.path)
            if entry.name.startswith(".") or path in (scratch / WORK, scratch / SUBMISSION):
                continue
            yield from _walk(path, scratch) if entry.is_dir(follow_symlinks=False) else [path]


def _check_files(paths: list[Path], max_bytes: int, what: str) -> None:
    if len(paths) > MAX_FILES:
        raise Refusal(f"{what} has {len(paths)} files, and the limit is {MAX_FILES}.")
    total = 0
    for path in paths:
        status = path.lstat()
        if not stat.S_ISREG(status.st_mode):
            kind = "a symbolic link" if stat.S_ISLNK(status.st_mode) else "not a plain file"
            raise Refusal(f"{path.name!r} in {what} is {kind}. Hand in the file itself.")
        total += status.st_size
    if total > max_bytes:
        raise Refusal(
            f"{what} is too large: {total / 2**20:,.1f} MiB, and the limit is {max_bytes / 2**20:,.1f} MiB."
        )
