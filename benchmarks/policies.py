"""Every policy through one path: a short training run, export, frame-to-chunk time, and twin trials.

Usage: python -m benchmarks.policies WORKSPACE DATASET [--size published] [--steps N] [--policy act ...]
It leaves a candidate named POLICY-SIZE for each, and uses one again if it is already there.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np

from endorsi.evidence.candidates import frozen_names, load_candidate
from endorsi.evidence.datasets import load_dataset
from endorsi.evidence.workspace import Workspace
from endorsi.runtime.frames import Frame
from endorsi.runtime.interfaces import Observation
from endorsi.runtime.planner import Planner
from endorsi.training.choices import Choice
from endorsi.training.train import train_candidate
from endorsi.twin.seeds import Seeds
from endorsi.twin.trials import run_trials, summarise

POLICIES = ("cnn-bc", "act", "diffusion", "v1", "v2", "v2-te")
TIMING_S = 1.5


def frame_to_chunk_ms(planner: Planner, clock_s: Callable[[], float] = time.thread_time) -> float:
    """The median, by default in CPU time, which other programs disturb less than they do the clock."""
    pixels = np.random.default_rng(0).integers(0, 256, (3, 400, 400, 3), np.uint8)
    observation = Observation(Frame(pixels[0], 0), (pixels[1], pixels[2]), 0)
    times_s: list[float] = []
    while len(times_s) < 5 or sum(times_s) < TIMING_S:
        start = clock_s()
        planner.plan(observation)
        times_s.append(clock_s() - start)
    return 1000 * median(times_s)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("dataset")
    parser.add_argument("--policy", nargs="+", default=POLICIES)
    parser.add_argument("--size", default="small")
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--batch-size", type=int)
    parser.add_argument("--trials", type=int, default=2)
    parser.add_argument("--trial-s", type=float, default=180)
    arguments = parser.parse_args()
    workspace = Workspace(arguments.workspace)
    for policy in arguments.policy:
        name = f"{policy}-{arguments.size}"
        if name not in frozen_names(workspace).values():
            choice = Choice(
                policy=policy,
                size=arguments.size,
                steps=arguments.steps,
                batch_size=arguments.batch_size,
                max_frames=400 if arguments.size == "published" else None,
            )
            train_candidate(workspace, name, [load_dataset(workspace, arguments.dataset)], choice)
        candidate = load_candidate(workspace, name)
        details, seeds = candidate.manifest.details, Seeds("tuning", 0, arguments.trials)
        results = run_trials(candidate, "plate", seeds, jobs=1, time_limit_s=arguments.trial_s)
        cpu_ms = frame_to_chunk_ms(Planner.load(candidate, "cpu"))
        cart_ms = frame_to_chunk_ms(Planner.load(candidate, "cpu", threads=0), time.perf_counter)
        print(
            f"{name:20} {details['parameters'] / 1e6:6.2f} M parameters, {cpu_ms:6.2f} ms of CPU on one "
            f"thread, {cart_ms:6.2f} ms by the clock on every core, "
            f"parity {details['parity_units']:.1e} units, twin endings {summarise(results).causes}",
            flush=True,
        )


if __name__ == "__main__":
    main()
