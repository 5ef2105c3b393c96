"""ACT's training speed under LeRobot's own trainer and under ours, at equal size and batch.

Usage: python -m benchmarks.lerobot_training LEROBOT_PYTHON WORKSPACE DATASET [--steps N] [--batch-size N]
LEROBOT_PYTHON's environment needs lerobot[dataset,training]. Both sides read 400 px frames on one thread.
Each is given the CPU time of its median step, after the first.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import torch

from benchmarks.lerobot_trainer import FASTEST_PRECISION, train_act
from endorsi.data.exporting import export_dataset
from endorsi.evidence.datasets import Dataset, load_dataset
from endorsi.evidence.workspace import Workspace
from endorsi.training.demonstrations import Demonstrations
from endorsi_core import FRAME_SIDE
from endorsi_models.policy import build
from endorsi_models.presets import preset
from endorsi_models.training import train

# LeRobot's two rows: as it comes, and with the options that make the same training faster on a CPU.
LEROBOT_SETTINGS = {
    "LeRobot, as it comes": {},
    "LeRobot, tuned": FASTEST_PRECISION | {"policy.optimizer_fused": "true"},
}


def our_clock_s(dataset: Dataset, steps: int, batch: int) -> list[float]:
    robot, clock_s = dataset.manifest.robot, []
    plan = preset("act", "published", dataset.manifest.scales, robot.roles)
    spec = msgspec.structs.replace(plan.spec, side_px=FRAME_SIDE)

    def timed(numbers: range) -> Iterator[int]:
        for number in numbers:
            yield number
            clock_s.append(time.process_time())

    torch.set_num_threads(1)
    source = Demonstrations([dataset], robot, spec, batch)
    train(build(spec, pretrained=False), source, replace(plan.settings, steps=steps), progress=timed)
    return clock_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", type=Path)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("dataset")
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--batch-size", type=int, default=8)
    arguments = parser.parse_args()
    workspace = Workspace(arguments.workspace)
    dataset = load_dataset(workspace, arguments.dataset)

    def report(name: str, clock_s: list[float]) -> None:
        rate = arguments.batch_size / np.median(np.diff(clock_s))
        print(f"{name:22} {rate:5.2f} samples a CPU second", flush=True)

    options = {"steps": arguments.steps, "batch_size": arguments.batch_size, "log_freq": 1}
    options |= {"policy.pretrained_backbone_weights": "null", "save_checkpoint": "false"}
    with tempfile.TemporaryDirectory() as folder:
        export = Path(folder, "export")
        export_dataset(workspace, dataset.name, export, "v3.0")
        for name, settings in LEROBOT_SETTINGS.items():
            logged = train_act(arguments.python, export, Path(folder, name), options | settings)
            report(name, [line.cpu_s for line in logged])
    report("Ours", our_clock_s(dataset, arguments.steps, arguments.batch_size))


if __name__ == "__main__":
    main()
