"""Runs LeRobot's own trainer on an export, in LeRobot's environment and on one thread."""

import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import psutil

from endorsi_core import CHUNK_STEPS
from endorsi_models.training import prefers_bf16

ONE_THREAD = {"OMP_NUM_THREADS": "1"}
# What any run of ACT needs here. Every other option is LeRobot's default until a benchmark sets it.
BASE_OPTIONS = {
    "dataset.repo_id": "local/export",
    "policy.type": "act",
    "policy.device": "cpu",
    "policy.push_to_hub": "false",
    "policy.chunk_size": CHUNK_STEPS,
    "policy.n_action_steps": CHUNK_STEPS,
    "num_workers": 0,
}
# Without instructions for it, bfloat16 is slower than fp32.
FASTEST_PRECISION = {"accelerator.mixed_precision": "bf16"} if prefers_bf16("cpu") else {}


@dataclass(frozen=True)
class Logged:
    """One line of the trainer's log."""

    cpu_s: float  # since its launch
    loss: float  # the mean since the line before


def train_act(python: Path, export: Path, output: Path, options: Mapping[str, object]) -> list[Logged]:
    chosen = {**BASE_OPTIONS, "dataset.root": export, "output_dir": output, **options}
    words = [python, "-m", "lerobot.scripts.lerobot_train", *(f"--{key}={chosen[key]}" for key in chosen)]
    environment = os.environ | ONE_THREAD | {"HF_HUB_OFFLINE": "1"}
    # Or an environment installed without bytecode would compile its sources at every launch.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    logged, lines = [], []
    with psutil.Popen(
        words, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as trainer:
        for line in trainer.stdout:
            lines.append(line)
            if loss := re.search(r" loss:(\S+)", line):
                logged.append(Logged(sum(trainer.cpu_times()[:2]), float(loss[1])))
    if trainer.returncode:
        raise SystemExit("".join(lines[-30:]))
    return logged
