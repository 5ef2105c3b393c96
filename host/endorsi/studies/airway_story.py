"""A lab's first hour in the twin's airway: one drive, trials with rescues, and a second generation."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from endorsi.evidence.authorisations import attempts_left, authorise
from endorsi.evidence.candidates import Candidate
from endorsi.evidence.recordings import open_recording
from endorsi.evidence.selection import select_trials
from endorsi.evidence.trials import TELEOP, TrialEntry
from endorsi.evidence.video import Image
from endorsi.evidence.workspace import Workspace
from endorsi.runtime.sensors import Values
from endorsi.studies.twin_lineage import TwinLineage
from endorsi.training.overlay import overlaid
from endorsi.twin.envs import rig_for
from endorsi.twin.seeds import claim_training_seeds
from endorsi.twin.simulators import describe_scene
from endorsi.twin.trials import run_trials

SCENE, TARGET = "airway", "RB9"
VIDEO = "airway.mp4"
SPECIMENS = 6  # the drive is in the first


def tell(lineage: TwinLineage) -> list[Candidate]:
    """The two generations, each with a trial in every specimen. It carries on from an interrupted run."""
    _record(lineage, None, 0, "drives")
    specimens = range(min(SPECIMENS, lineage.sizes.trials))
    first = lineage.evolved(None, "hindsight", "airway1")
    for specimen in specimens:
        _record(lineage, first, specimen, "rescues")
    second = lineage.evolved(first, "hindsight", "airway2")
    for specimen in specimens:
        _record(lineage, second, specimen, "absent")
    return [first, second]


def _record(lineage: TwinLineage, candidate: Candidate | None, specimen: int, operator: str) -> None:
    workspace, rig = lineage.workspace, rig_for(SCENE)
    settings = {"specimen": specimen, "target": TARGET, "operator": operator}
    who = candidate.name if candidate else TELEOP
    scene = describe_scene(SCENE, settings)
    if any(trial.outcome for trial in select_trials(workspace, candidate=who, scene=scene)):
        return
    if candidate and not attempts_left(workspace, candidate, rig):
        authorise(workspace, candidate, rig, 1, lineage.operator)
    seeds = claim_training_seeds(workspace, lineage.seed, 1)
    limit_s = 2 * lineage.sizes.time_limit_s if candidate else None
    run_trials(candidate or TELEOP, SCENE, seeds, settings, record=workspace, jobs=1, time_limit_s=limit_s)


def film(workspace: Workspace, trial: TrialEntry) -> Path:
    """The trial's video, with the commands drawn on it."""
    path = workspace.root / VIDEO
    recording = open_recording(workspace, trial.id)
    ticks = recording.ticks
    rows = np.searchsorted(ticks["time_s"], recording.frame_times_s).clip(max=len(ticks) - 1)
    frames: Iterator[tuple[Image, Values]] = zip(recording.frames(), ticks["limited"][rows], strict=True)
    if not path.exists():
        for _ in overlaid(frames, recording.frame_times_s, recording.robot, path):
            pass
    return path
