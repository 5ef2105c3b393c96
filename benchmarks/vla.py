"""A VLA's whole path on a CPU: twin trials, a changed instruction, one update, and distillation.

Usage: python -m benchmarks.vla WORKSPACE CANDIDATE [--trials N] [--trial-s S] [--steps N] [--frames N]
It adds trials and candidates to the workspace. Trials are cut short, since a frame takes a third of a second.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.policies import frame_to_chunk_ms
from endorsi.evidence.authorisations import authorise
from endorsi.evidence.candidates import Candidate, load_candidate
from endorsi.evidence.recordings import open_recording
from endorsi.evidence.video import Image
from endorsi.evidence.workspace import Workspace
from endorsi.research.evolution.lineage import Options, evolve
from endorsi.research.evolution.recipes import paper_matched
from endorsi.robot.rigs import twin_rig
from endorsi.runtime.frames import Frame
from endorsi.runtime.interfaces import Observation
from endorsi.runtime.planner import Planner
from endorsi.training.choices import Choice
from endorsi.training.distil import distil
from endorsi.training.policies import with_instruction
from endorsi.twin.seeds import unused_training_seeds
from endorsi.twin.trials import run_trials, summarise
from endorsi_models.instructions import TRACKING


def commands(candidate: Candidate, frames: list[Image]) -> np.ndarray:
    """Under the same noise for every candidate."""
    planner = Planner.load(candidate, "cpu")
    result = np.array([planner.plan(Observation(Frame(frame, 0), (frame, frame), 0))[0] for frame in frames])
    print(
        f"{candidate.name}: parity {candidate.manifest.details['parity_units']:.1e} units, "
        f"{frame_to_chunk_ms(planner):.1f} ms a frame, mean command {result.mean(0).round(1)}",
        flush=True,
    )
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("candidate")
    parser.add_argument("--trials", type=int, default=3)
    parser.add_argument("--trial-s", type=float, default=6)
    parser.add_argument("--steps", type=int, default=150)
    parser.add_argument("--frames", type=int, default=150, help="that the teacher labels")
    arguments = parser.parse_args()
    workspace = Workspace(arguments.workspace)
    parent = load_candidate(workspace, arguments.candidate)

    authorise(workspace, parent, twin_rig(), arguments.trials, "operator-1")
    seeds = unused_training_seeds(workspace, 0, arguments.trials)
    results = run_trials(parent, "plate", seeds, record=workspace, jobs=1, time_limit_s=arguments.trial_s)
    print(summarise(results).describe(), flush=True)
    frames = list(open_recording(workspace, str(results[0].trial_id)).frames())[::10]
    before = commands(parent, frames)

    told = with_instruction(workspace, parent, TRACKING, f"{parent.name}-told")
    print(f"Told {TRACKING!r}, it differs by {np.abs(commands(told, frames) - before).mean(0).round(2)}")

    # The default recipe's child is a navigator. This one's is a VLA, and it learns from failures too.
    options = Options(steps=arguments.steps)
    child = evolve(workspace, parent, paper_matched, f"{parent.name}-evolved", options).child
    change = np.abs(commands(child, frames) - before).mean(0).round(2)
    print(f"Evolved from {child.manifest.details['trials']}, it differs by {change}")

    student = distil(
        workspace, child, f"{parent.name}-distilled", Choice(max_frames=arguments.frames, steps=500)
    )
    commands(student, frames)
    print(student.manifest.details)


if __name__ == "__main__":
    main()
