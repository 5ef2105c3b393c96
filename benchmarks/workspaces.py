"""Builds a large workspace of made-up trials in seconds, for timing the commands that read one.

Usage: python -m benchmarks.workspaces DIR [TRIALS]
"""

import shutil
import sys
from pathlib import Path

import cv2
import numpy as np

from endorsi.evidence.authorisations import authorise
from endorsi.evidence.candidates import GRAPH, Manifest, freeze
from endorsi.evidence.files import digest_file, to_json
from endorsi.evidence.recordings import FRAMES, HEADER, TICKS, VIDEO, Header, start_recording
from endorsi.evidence.tables import new_ticks
from endorsi.evidence.trials import SEAL, Arming, Conditions, Label, Seal, SealFile
from endorsi.evidence.video import RATE_HZ
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rigs import twin_rig
from endorsi_core import FRAME_SIDE

GENERATIONS = 8
SCENES = ("plate", "plate-dim", "plate-small", "plate-thin", "trachea")
SPECIMENS = 6
TRIAL_S = 30


def _template(root: Path, random: np.random.Generator) -> tuple[Path, Seal]:
    """One real recording. Every trial links to its files, so the workspace takes little disk."""
    writer = start_recording(Workspace.create(root), None, twin_rig(), "twin", Conditions())
    ticks = new_ticks(twin_rig().robot, TRIAL_S * RATE_HZ)
    ticks["time_s"], ticks["frame"], ticks["reason"] = (
        np.arange(len(ticks)) / RATE_HZ,
        range(len(ticks)),
        "none",
    )
    ticks["proposed"] = ticks["limited"] = ticks["reported"] = random.normal(size=(len(ticks), 3)).cumsum(0)
    texture = cv2.resize(random.integers(256, size=(24, 24, 3), dtype=np.uint8), (FRAME_SIDE, FRAME_SIDE))
    for index, time_s in enumerate(ticks["time_s"]):
        writer.add_frame(np.roll(texture, index, axis=1), time_s)
    writer.add_ticks(ticks)
    return writer.folder, writer.seal("operator")


def _add_trial(
    workspace: Workspace, trial_id: str, arming: Arming, label: Label, template: tuple[Path, Seal]
) -> None:
    source, seal = template
    folder = workspace.trials / trial_id
    folder.mkdir()
    (folder / HEADER).write_bytes(to_json(Header.new(trial_id, arming, twin_rig())))
    for name in (VIDEO, FRAMES, TICKS):
        (folder / name).hardlink_to(source / name)
    files = seal.files | {HEADER: digest_file(folder / HEADER)}
    seal = Seal(files=files, ticks=seal.ticks, frames=seal.frames, duration_s=seal.duration_s, stop=seal.stop)
    workspace.ledger.append("arming", trial_id, arming, "operator-1")
    workspace.ledger.append("outcome", trial_id, label, "operator-1")
    event = workspace.ledger.append("seal", trial_id, seal, "operator-1")
    (folder / SEAL).write_bytes(to_json(SealFile(seal, event.hash)))


def build_workspace(root: Path, trials: int = 5000, prefix: str = "gen") -> Workspace:
    """Trials of 30 s, shared among 8 generations and 5 scenes. It verifies; its candidates cannot run."""
    workspace, random = Workspace.create(root), np.random.default_rng(0)
    template = _template(root / ".template", random)
    parent = None
    with workspace.ledger.transaction():
        for generation, numbers in enumerate(np.array_split(np.arange(trials), GENERATIONS), 1):
            manifest = Manifest(name=f"{prefix}{generation}", parent=parent)
            candidate = freeze(workspace, manifest, {GRAPH: random.bytes(64)})
            parent = candidate.digest
            permit = authorise(workspace, candidate, twin_rig(), max(len(numbers), 1), "operator-1")
            for number in numbers.tolist():
                scene = SCENES[number % len(SCENES)]
                specimen = str(number % SPECIMENS + 1) if scene == "trachea" else None
                arming = Arming(
                    candidate=candidate.name,
                    digest=candidate.digest,
                    authorisation=permit.hash,
                    rig=twin_rig().name,
                    kind="twin",
                    conditions=Conditions(scene=scene, seed=number, specimen=specimen),
                )
                won = random.random() < generation / (GENERATIONS + 1)
                label = Label(outcome="S" if won else "F" if random.random() < 0.9 else "E", by="judge")
                _add_trial(workspace, f"20270101-000000-{number:06x}", arming, label, template)
    shutil.rmtree(root / ".template")
    return workspace


if __name__ == "__main__":
    build_workspace(Path(sys.argv[1]), *map(int, sys.argv[2:]))
