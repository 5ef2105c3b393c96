"""Datasets: episodes under a locked split, named by the SHA-256 of a manifest that holds their digests."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from endorsi.errors import Refusal
from endorsi.evidence.episodes import ENTRY, SPLITS, Episode, EpisodeEntry, EpisodeWriter, SplitName
from endorsi.evidence.files import (
    check_name,
    digest_file,
    partial,
    read_json,
    sync,
    sync_tree,
    to_json,
    visible,
)
from endorsi.evidence.splits import Split
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rigs import Platform, twin_rig
from endorsi.robot.robot import Robot

MANIFEST = "dataset.json"
CACHE = ".cache"  # decoded frames and the contact sheet: outside the digest, and safe to delete
# One empty file, named by its digest, for each dataset that a bundle told of and did not bring.
ELSEWHERE = ".elsewhere"
HELD_OUT_SHARE = 0.1  # for validation, and as much again for the test
SCALE_PERCENTILE = 99
SCALE_FLOOR = 1.0  # motor units; an axis that hardly moves must not blow up the loss
PLATFORM_PRESET = Robot(axes=())  # stands for the robot of whichever platform is named


class Description(msgspec.Struct, frozen=True, kw_only=True):
    """What a dataset is of. Format 1 named only a platform, whose preset is then the robot."""

    name: str
    task: str = ""
    platform: Platform = "er2"
    robot: Robot = PLATFORM_PRESET
    instruction: str = ""
    source: str = "imported"  # `twin`, `teleop`, or the kind of files that it was imported from
    split_seed: int = 0
    details: dict[str, Any] = {}

    def __post_init__(self) -> None:
        if self.robot == PLATFORM_PRESET:
            msgspec.structs.force_setattr(self, "robot", twin_rig(self.platform).robot)


class Manifest(Description, frozen=True, kw_only=True):
    scales: tuple[float, ...]  # for each axis, motor units per normalised unit, from the training split
    episodes: list[EpisodeEntry]


class Creation(msgspec.Struct, frozen=True):
    """The ledger's `dataset` event; its subject is the digest."""

    name: str
    episodes: int
    frames: int


@dataclass(frozen=True)
class Dataset:
    folder: Path
    manifest: Manifest
    digest: str

    @property
    def name(self) -> str:
        return self.manifest.name

    def split(self, name: Literal["train", "validation"]) -> Split:
        if name not in ("train", "validation"):
            raise Refusal(
                f"the split must be train or validation; `read_test_split` records a reading of {name}."
            )
        return Split(self._episodes(name), self.folder / CACHE)

    def files(self, splits: Sequence[SplitName] = SPLITS) -> list[Path]:
        """The manifest, and the files of these splits' episodes."""
        episodes = self._episodes(*splits)
        return [self.folder / MANIFEST, *(e.folder / name for e in episodes for name in e.entry.files)]

    def check(self) -> None:
        for episode in self._episodes(*SPLITS):
            episode.check()

    def _episodes(self, *splits: SplitName) -> list[Episode]:
        entries = [entry for entry in self.manifest.episodes if entry.split in splits]
        return [Episode(self.folder / entry.path, entry, self.manifest.robot) for entry in entries]


def read_test_split(workspace: Workspace, dataset: Dataset, purpose: str) -> Split:
    """The test episodes. Every reading is an event in the ledger."""
    workspace.ledger.append("test-read", dataset.digest, {"dataset": dataset.name, "purpose": purpose})
    return Split(dataset._episodes("test"))


def read_all_episodes(workspace: Workspace, dataset: Dataset, purpose: str) -> list[Episode]:
    """Every episode in order, which counts as a reading of the test split."""
    episodes = (
        dataset._episodes("train", "validation") + read_test_split(workspace, dataset, purpose).episodes
    )
    return sorted(episodes, key=lambda episode: episode.entry.index)


def dataset_names(workspace: Workspace) -> dict[str, str]:
    """Name to digest, oldest first, of the datasets that this workspace holds."""
    absent = kept_elsewhere(workspace)
    return {
        e.read(Creation).name: e.subject
        for e in workspace.ledger.events("dataset")
        if e.subject not in absent
    }


def kept_elsewhere(workspace: Workspace) -> set[str]:
    return {path.name for path in visible(workspace.datasets / ELSEWHERE)}


def open_dataset(folder: Path) -> Dataset:
    """The dataset in a folder, wherever it is. Each episode's files are checked as they are read."""
    manifest = read_json(folder / MANIFEST, Manifest)
    return Dataset(folder, manifest, digest_file(folder / MANIFEST))


def load_dataset(workspace: Workspace, name: str) -> Dataset:
    names = dataset_names(workspace)
    if name not in names:
        remedy = f"Use one of {', '.join(names)}." if names else "Make one with `endorsi data import`."
        raise Refusal(f"there is no dataset {name}. {remedy}")
    dataset = open_dataset(workspace.datasets / check_name(name, "dataset"))
    if dataset.digest != names[name]:
        raise Refusal(
            f"{dataset.folder / MANIFEST} changed after the dataset was made. Restore it from a backup."
        )
    return dataset


def check_new_name(workspace: Workspace, name: str) -> None:
    if check_name(name, "dataset") in dataset_names(workspace):
        raise Refusal(f"the name {name} is taken, and a dataset is never replaced. Choose another name.")


@dataclass(frozen=True)
class Draft:
    """A dataset being written. Hand it to any thread or worker process."""

    folder: Path
    robot: Robot

    def episode(self, order: int, source: str = "") -> EpisodeWriter:
        """`order` is unique and sorts the episodes; it may have gaps."""
        return EpisodeWriter(self.folder / f"{order:020d}", self.robot, source)

    def episodes(self) -> list[Episode]:
        """Those written so far, in order, with no number or split yet."""
        return [
            Episode(folder, read_json(folder / ENTRY, EpisodeEntry), self.robot)
            for folder in visible(self.folder)
        ]


@contextmanager
def new_dataset(workspace: Workspace, description: Description, who: str | None = None) -> Iterator[Draft]:
    """A draft to fill. The dataset is split, stored and recorded only if the block succeeds."""
    check_new_name(workspace, description.name)
    with partial(workspace.datasets) as staging:
        staging.mkdir()
        yield Draft(staging, description.robot)
        manifest = _lock(staging, description)
        (staging / MANIFEST).write_bytes(to_json(manifest))
        sync_tree(staging)
        entry = Creation(manifest.name, len(manifest.episodes), sum(e.frames for e in manifest.episodes))
        folder = workspace.datasets / manifest.name
        with workspace.ledger.transaction():
            check_new_name(workspace, manifest.name)
            _clear_unrecorded(folder, staging)
            staging.rename(folder)
            sync(workspace.datasets)
            digest = digest_file(folder / MANIFEST)
            (workspace.datasets / ELSEWHERE / digest).unlink(missing_ok=True)
            workspace.ledger.append("dataset", digest, entry, who)


def _clear_unrecorded(folder: Path, replacement: Path) -> None:
    """Make way for a dataset. A kill just before its event was written leaves the same one behind."""
    if not folder.exists():
        return
    manifest = folder / MANIFEST
    if not manifest.is_file() or digest_file(manifest) != digest_file(replacement / MANIFEST):
        raise Refusal(
            f"{folder} exists, but the ledger does not know it. Move it away, or choose another name."
        )
    shutil.rmtree(folder)


def assign_splits(identities: Sequence[str], seed: int, marks: Sequence[SplitName] = ()) -> list[SplitName]:
    """80/10/10 by episode. Copies of an episode stay together, so none is both learned and tested.

    Episodes that `marks` holds out stay so, and only a split that it lacks is drawn from the rest.
    """
    chosen: dict[str, SplitName] = {}
    for name in SPLITS[1:]:
        chosen |= {identity: name for identity, mark in zip(identities, marks, strict=False) if mark == name}
    free = [identity for identity in dict.fromkeys(identities) if identity not in chosen]
    if not free:
        raise Refusal("every episode is marked for validation or the test, so none is left to train on.")
    held_out = max(1, int((len(free) + len(chosen)) * HELD_OUT_SHARE + 0.5))
    drawn = [name for name in SPLITS[1:] if name not in chosen.values() for _ in range(held_out)]
    order = np.random.default_rng(seed).permutation(len(free))
    chosen |= {free[position]: name for position, name in zip(order[:-1], drawn, strict=False)}
    return [chosen.get(identity, "train") for identity in identities]


def _identity(entry: EpisodeEntry) -> str:
    """Equal for episodes with the same frames, times and actions."""
    return "".join(digest for _, digest in sorted(entry.files.items()))


def _lock(staging: Path, description: Description) -> Manifest:
    """Number the episodes, move each into its split's folder, and take the scales."""
    drafts = Draft(staging, description.robot).episodes()
    if not drafts:
        raise Refusal(f"dataset {description.name} would have no episode.")
    identities = [_identity(draft.entry) for draft in drafts]
    marks = [draft.entry.split for draft in drafts]
    splits = assign_splits(identities, description.split_seed, marks)
    entries = [
        msgspec.structs.replace(draft.entry, index=index, split=split)
        for index, (draft, split) in enumerate(zip(drafts, splits, strict=True))
    ]
    for name in SPLITS:
        (staging / name).mkdir()
    for draft, entry in zip(drafts, entries, strict=True):
        (draft.folder / ENTRY).unlink()
        draft.folder.rename(staging / entry.path)
    training = Split(
        [
            Episode(staging / entry.path, entry, description.robot)
            for entry in entries
            if entry.split == "train"
        ]
    )
    magnitudes = np.percentile(np.abs(training.actions), SCALE_PERCENTILE, axis=0)
    scales = tuple(np.maximum(magnitudes, SCALE_FLOOR).tolist())
    return Manifest(**msgspec.structs.asdict(description), scales=scales, episodes=entries)
