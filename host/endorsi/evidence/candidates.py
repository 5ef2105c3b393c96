"""Frozen policies. A candidate is data, named by the SHA-256 of a manifest that holds its files' digests."""

import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from endorsi.errors import Refusal
from endorsi.evidence.files import (
    check_name,
    digest_bytes,
    digest_file,
    partial,
    read_json,
    sync,
    sync_tree,
    to_json,
)
from endorsi.evidence.outcomes import Result
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rig_tables import Limits, Settings
from endorsi.robot.robot import Robot, Role

MANIFEST = "manifest.json"
CANDIDATE_LOSS = "candidate-loss"  # the kind of its event
GRAPH = "policy.onnx"
BACKBONE_DIGEST = "backbone.sha256"  # kept by vision-language policies alone
# Files this large are stored once, by digest, so that generations share a backbone.
SHARED_FOLDER = "shared"
SHARED_BYTES = 16 << 20
# Built-in pilots, which a candidate's name must not hide.
RESERVED_NAMES = ("blinded", "ibvs", "ibvs-tuned", "straight", "teacher", "teleop")

Factor = Annotated[float, Meta(ge=0, le=1000)]
Bias = Annotated[float, Meta(ge=-1, le=1)]
Scale = Annotated[float, Meta(gt=0, le=1e6)]
# What a graph speaks when its manifest names no robot: the paper's m1, m3 and m4.
UNSTATED_ROLES: tuple[Role, ...] = ("insert", "bend_up", "bend_left")


def _per_axis(values: tuple[float, ...], neutral: float, count: int, what: str) -> tuple[float, ...]:
    if all(value == neutral for value in values):
        return (neutral,) * count
    if len(values) != count:
        raise Refusal(f"{what} has {len(values)} values, and the robot has {count} axes. Give one for each.")
    return values


class Profile(Settings, frozen=True, kw_only=True):
    """The execution profile, per axis: scale * (gain * decoded + bias * the manifest's scale), smoothed."""

    scale: tuple[Factor, ...] = (1.0, 1.0, 1.0)
    gains: tuple[Factor, ...] = (1.0, 1.0, 1.0)
    biases: tuple[Bias, ...] = (0.0, 0.0, 0.0)
    smoothing_s: Annotated[float, Meta(ge=0, le=60)] = 0.0

    def for_axes(self, count: int) -> "Profile":
        """With one value for each axis. A neutral setting fits any robot."""
        return Profile(
            scale=_per_axis(self.scale, 1.0, count, "the profile's scale"),
            gains=_per_axis(self.gains, 1.0, count, "the profile's `gains`"),
            biases=_per_axis(self.biases, 0.0, count, "the profile's `biases`"),
            smoothing_s=self.smoothing_s,
        )


class StoredFile(Settings, frozen=True, kw_only=True):
    sha256: Annotated[str, Meta(pattern="^[0-9a-f]{64}$")]
    shared: bool = False


class Manifest(Settings, frozen=True, kw_only=True):
    name: str
    robot: Robot | None = None  # whose axes and units the graph speaks; see `robot_on`
    instruction: str = ""
    decoding: Literal["newest", "ensemble"] = "newest"
    ensemble_k: Annotated[float, Meta(ge=-5, le=5)] = 0.0  # weights are exp(-k * age in ticks)
    profile: Profile = Profile()
    limits: Limits = Limits()
    scales: tuple[Scale, ...] = (1.0, 1.0, 1.0)  # motor units per normalised unit
    parent: str | None = None  # a digest
    recipe: str = "added"
    details: dict[str, Any] = {}  # noqa: RUF012 - what the recipe did, for people and the report
    datasets: dict[str, str] = {}  # noqa: RUF012 - name to digest, of the data it learned from
    trials: tuple[str, ...] = ()  # ids of the trials it learned from
    outcomes: dict[str, Result] = {}  # noqa: RUF012 - how each of those counted when it learned
    files: dict[str, StoredFile] = {}  # noqa: RUF012 - filled in by `freeze`

    def __post_init__(self) -> None:
        count = len(self.roles)
        msgspec.structs.force_setattr(self, "profile", self.profile.for_axes(count))
        msgspec.structs.force_setattr(self, "scales", _per_axis(self.scales, 1.0, count, "`scales`"))

    @property
    def roles(self) -> tuple[Role, ...]:
        """Of the axes of the graph's chunk, the profile and the scales."""
        return self.robot.roles if self.robot else UNSTATED_ROLES

    def robot_on(self, robot: Robot) -> Robot:
        """The robot that the graph speaks when it runs on `robot`, which it must fit.

        A bare graph, like any of format 1, names no robot: it speaks the units of whichever runs it.
        """
        if set(self.roles) != set(robot.roles):
            raise Refusal(
                f"candidate {self.name} drives the axes {', '.join(self.roles)}, and this robot has "
                f"{', '.join(robot.roles)}. Learn from this robot's own trials, with `endorsi evolve teleop`."
            )
        return self.robot or Robot(axes=tuple(map(robot.axis, self.roles)), sensors=robot.sensors)

    def conversion_to(self, robot: Robot) -> NDArray[np.float64]:
        """`chunk @ conversion` is in the axes and units of `robot`."""
        return self.robot_on(robot).conversion_to(robot)

    @property
    def motor_gain(self) -> tuple[float, ...]:
        """The profile as one factor per axis: executed = motor_gain * decoded + motor_bias."""
        return tuple(scale * gain for scale, gain in zip(self.profile.scale, self.profile.gains, strict=True))

    @property
    def motor_bias(self) -> tuple[float, ...]:
        axes = zip(self.profile.scale, self.profile.biases, self.scales, strict=True)
        return tuple(scale * bias * unit for scale, bias, unit in axes)


class Freeze(msgspec.Struct, frozen=True):
    """The ledger's `freeze` event; its subject is the digest."""

    name: str
    parent: str | None
    recipe: str


@dataclass(frozen=True)
class Candidate:
    folder: Path
    manifest: Manifest

    @property
    def digest(self) -> str:
        return self.folder.name

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def holds_instruction(self) -> bool:
        """Whether the instruction is part of the graph. To any other policy it is only a label."""
        return any(file.rpartition("/")[2] == BACKBONE_DIGEST for file in self.manifest.files)

    @property
    def size_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.paths().values())

    def path(self, file: str) -> Path:
        stored = self.manifest.files[file]
        return self.folder.parent / SHARED_FOLDER / stored.sha256 if stored.shared else self.folder / file

    def paths(self) -> dict[str, Path]:
        return {file: self.path(file) for file in self.manifest.files}

    def read(self, file: str) -> bytes:
        """A file's content. The bytes returned are the bytes that were checked."""
        if file not in self.manifest.files:
            raise Refusal(f"candidate {self.name} has no {file}.")
        path = self.path(file)
        content = path.read_bytes() if path.is_file() else None
        if content is None or digest_bytes(content) != self.manifest.files[file].sha256:
            raise _altered(self.name, path)
        return content

    def check(self) -> None:
        for file, path in self.paths().items():
            if not path.is_file() or digest_file(path) != self.manifest.files[file].sha256:
                raise _altered(self.name, path)


def next_generation(parent: Candidate | None) -> int:
    return int(parent.manifest.details.get("generation", 1)) + 1 if parent else 1


def _altered(name: str, path: Path) -> Refusal:
    return Refusal(
        f"candidate {name} was altered after it was frozen: {path} is missing or does not match its digest. "
        "Import a bundle that holds a good copy, restore it from a backup, or put it on record as lost with "
        f"`endorsi candidate lose {name} --reason TEXT`."
    )


def _check_file_name(file: str) -> None:
    if file == MANIFEST or not re.fullmatch(r"(\w[\w.+-]*/)*\w[\w.+-]*", file):
        raise Refusal(f"{file!r} cannot name a file of a candidate.")


def frozen_names(workspace: Workspace) -> dict[str, str]:
    """Digest to name, oldest first."""
    return {event.subject: event.read(Freeze).name for event in workspace.ledger.events("freeze")}


def check_new_name(workspace: Workspace, name: str) -> None:
    """Call this before training too, so that a taken name costs no time."""
    check_name(name, "candidate")
    if name in RESERVED_NAMES or name in frozen_names(workspace).values():
        raise Refusal(f"the name {name} is taken, and a candidate is never replaced. Choose another name.")


def open_candidate(folder: Path, name: str | None = None) -> Candidate:
    """The candidate in a folder, with its manifest checked. `read` and `check` cover its other files."""
    path = folder / MANIFEST
    if not path.is_file() or digest_file(path) != folder.name:
        raise _altered(name or folder.name[:12], path)
    manifest = read_json(path, Manifest)
    for file in manifest.files:
        _check_file_name(file)
    return Candidate(folder, manifest)


def is_whole_candidate(workspace: Workspace, digest: str) -> bool:
    try:
        open_candidate(workspace.candidates / digest).check()
    except Refusal:
        return False
    return True


def lost_candidates(workspace: Workspace) -> set[str]:
    recorded = {event.subject for event in workspace.ledger.events(CANDIDATE_LOSS)}
    return {digest for digest in recorded if not is_whole_candidate(workspace, digest)}


def list_candidates(workspace: Workspace) -> list[Candidate]:
    """Oldest first, less those that are lost."""
    lost, names = lost_candidates(workspace), frozen_names(workspace)
    return [open_candidate(workspace.candidates / d, name) for d, name in names.items() if d not in lost]


def find_digest(workspace: Workspace, reference: str) -> str:
    """By name, or by eight or more characters of the digest. This reads only the ledger."""
    names = frozen_names(workspace)
    digests = [digest for digest, name in names.items() if name == reference]
    if not digests and len(reference) >= 8:
        digests = [digest for digest in names if digest.startswith(reference)]
    if not digests:
        raise Refusal(f"there is no candidate {reference}. `endorsi candidate list` shows those there are.")
    if len(digests) > 1:
        raise Refusal(f"{reference} names several candidates: use {' or '.join(d[:12] for d in digests)}.")
    return digests[0]


def load_candidate(workspace: Workspace, reference: str) -> Candidate:
    """The candidate that `find_digest` finds, with every file checked."""
    digest = find_digest(workspace, reference)
    candidate = open_candidate(workspace.candidates / digest, frozen_names(workspace)[digest])
    candidate.check()
    return candidate


def freeze(
    workspace: Workspace, manifest: Manifest, files: Mapping[str, bytes | Path], who: str | None = None
) -> Candidate:
    """Store a candidate and record it. `files` holds the graph as `policy.onnx`, and whatever else."""
    check_new_name(workspace, manifest.name)
    with partial(workspace.candidates) as staging:
        staging.mkdir()
        stored = {file: _store(staging, file, content) for file, content in files.items()}
        content = to_json(msgspec.structs.replace(manifest, files=stored))
        try:
            msgspec.json.decode(content, type=Manifest)
        except msgspec.ValidationError as error:
            raise Refusal(f"candidate {manifest.name} has an invalid setting: {error}.") from error
        (staging / MANIFEST).write_bytes(content)
        sync_tree(staging)
        folder = workspace.candidates / digest_bytes(content)
        with workspace.ledger.transaction():
            check_new_name(workspace, manifest.name)
            if not folder.exists():
                staging.rename(folder)
                sync(workspace.candidates)
            entry = Freeze(manifest.name, manifest.parent, manifest.recipe)
            workspace.ledger.append("freeze", folder.name, entry, who)
    return open_candidate(folder)


def _store(staging: Path, file: str, content: bytes | Path) -> StoredFile:
    _check_file_name(file)
    path = staging / file
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Path):
        shutil.copyfile(content, path)
    else:
        path.write_bytes(content)
    stored = StoredFile(sha256=digest_file(path), shared=path.stat().st_size >= SHARED_BYTES)
    if stored.shared:
        shared = staging.parent / SHARED_FOLDER
        shared.mkdir(exist_ok=True)
        sync(path)
        path.replace(shared / stored.sha256)
        sync(shared)
    return stored


def revise(workspace: Workspace, parent: Candidate, name: str, **changes: Any) -> Candidate:
    """A child with the same files and other manifest settings."""
    manifest = msgspec.structs.replace(
        parent.manifest, name=name, parent=parent.digest, recipe="revise", **changes
    )
    return freeze(workspace, manifest, parent.paths())
