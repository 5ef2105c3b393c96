"""The copy of the evidence that the sandbox sees. Whatever is not listed here is not in it."""

import os
import shutil
from pathlib import Path

import msgspec

from endorsi.evidence import candidates, datasets
from endorsi.evidence.candidates import Candidate
from endorsi.evidence.files import to_json
from endorsi.evidence.selection import anonymous, select_trials
from endorsi.evidence.trials import KINDS_BY_WEIGHT, SEAL
from endorsi.evidence.workspace import Workspace
from endorsi.robot.robot import Robot
from endorsi.sandbox.layout import INDEX, Index


def copy_evidence(workspace: Workspace, parent: Candidate | None, robot: Robot, folder: Path) -> Index:
    """Fill `folder` with the sealed trials, the candidates, and the datasets less their test splits."""
    sets = [datasets.load_dataset(workspace, name) for name in datasets.dataset_names(workspace)]
    index = _index(workspace, parent, robot, sets)
    folder.mkdir(parents=True)
    # Not by `to_json`, which would sort the candidates by digest.
    (folder / INDEX).write_bytes(msgspec.json.format(msgspec.json.encode(index)))
    for trial in index.recorded:
        source, copy = workspace.trials / trial.id, folder / workspace.trials.name / trial.id
        copy.mkdir(parents=True)
        for name in (*(trial.seal.files if trial.seal else ()), SEAL):
            _duplicate(f"{source}/{name}", f"{copy}/{name}")  # a Path costs as much as the link
    paths: set[Path] = set()
    for candidate in candidates.list_candidates(workspace):
        paths |= {candidate.folder / candidates.MANIFEST, *candidate.paths().values()}
    for dataset in sets:
        paths |= {*dataset.files(["train", "validation"])} - {dataset.folder / datasets.MANIFEST}
        copy = folder / dataset.folder.relative_to(workspace.root)
        (copy / datasets.CACHE).mkdir(parents=True)
        shown = [entry for entry in dataset.manifest.episodes if entry.split != "test"]
        (copy / datasets.MANIFEST).write_bytes(
            to_json(msgspec.structs.replace(dataset.manifest, episodes=shown))
        )
    for path in paths:
        copy = folder / path.relative_to(workspace.root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        _duplicate(path, copy)
    return index


def spoken_robot(candidate: Candidate | None, index: Index, folder: Path) -> Robot:
    """Whose axes and units a child of `candidate` speaks. A bare graph speaks those that it last ran on."""
    if candidate is None:
        return index.robot
    if candidate.manifest.robot:
        return candidate.manifest.robot
    from endorsi.evidence.recordings import Recording  # only now, since it loads the video libraries

    own = [trial for trial in reversed(index.recorded) if trial.arming.digest == candidate.digest]
    last = min(own, key=lambda trial: KINDS_BY_WEIGHT.index(trial.arming.kind), default=None)
    robot = Recording(folder / "trials" / last.id).robot if last else index.robot
    return candidate.manifest.robot_on(robot)


def _index(
    workspace: Workspace, parent: Candidate | None, robot: Robot, sets: list[datasets.Dataset]
) -> Index:
    counted = select_trials(workspace, counting=True)
    # The agent may pass on whatever it reads.
    trials = [anonymous(trial) for trial in counted if trial.seal or trial.lost]
    usable = select_trials(workspace, among=trials)
    readable = {trial.id for trial in usable if (workspace.trials / trial.id / SEAL).exists()}
    tested = {
        entry.source for dataset in sets for entry in dataset.manifest.episodes if entry.split == "test"
    }
    return Index(
        parent=parent.digest if parent else None,
        robot=robot,
        candidates=candidates.frozen_names(workspace),
        datasets={dataset.name: dataset.digest for dataset in sets},
        trials=trials,
        held_out=frozenset(trial.id for trial in trials if trial.id in tested or trial.id not in readable),
    )


def _duplicate(source: Path | str, destination: Path | str) -> None:
    """A hard link costs no space, and is safe because the copy is only ever mounted read-only."""
    try:
        os.link(source, destination)
    except OSError:  # another disk, another owner, or a file system without links
        shutil.copyfile(source, destination)
