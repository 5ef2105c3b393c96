"""From drives to a policy: our default beside LeRobot's ACT, on the same recordings and the same seeds.

Usage: python -m benchmarks.contest LEROBOT_PYTHON FOLDER [--rig RIG.toml] [--set KEY=VALUE] [--drives N]
FOLDER becomes a workspace. A later run there uses its drives again, to try other settings with `--tuning`.
LEROBOT_PYTHON's environment needs lerobot[dataset,training], onnx and onnxscript, and torchvision fetches
ImageNet's ResNet-18 for it. Each side is timed as one whole command on one thread. ACT is not charged for
having its dataset made, nor for becoming a candidate.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import av
import numpy as np

from benchmarks.lerobot_trainer import FASTEST_PRECISION, ONE_THREAD, train_act
from endorsi.data.lerobot_export import CAMERA
from endorsi.data.lerobot_format import INFO
from endorsi.evidence.candidates import frozen_names, load_candidate
from endorsi.evidence.datasets import dataset_names
from endorsi.evidence.selection import select_trials
from endorsi.evidence.trials import TELEOP
from endorsi.evidence.video import RATE_HZ, read_frames
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rigs import TWIN, Rig, load_rig
from endorsi.runtime.virtual import VirtualSession
from endorsi.twin.seeds import Seeds
from endorsi.twin.simulators import parse_settings
from endorsi.twin.trials import run_trials, summarise

DATASET = "drives"
# A small ACT on small pictures, so that one core can train it. `--act` and `--act-side` try others.
ACT_SIDE_PX = 64
ACT_OPTIONS = FASTEST_PRECISION | {
    "batch_size": 32,
    "dataset.image_transforms.enable": "true",
    "policy.chunk_size": 24,
    "policy.dim_model": 256,
    "policy.n_heads": 4,
    "policy.dim_feedforward": 1024,
    "policy.n_encoder_layers": 2,
    "policy.n_vae_encoder_layers": 1,
    "use_policy_training_preset": "false",
    "optimizer.type": "adamw",
    "optimizer.lr": 1e-4,
    "optimizer.fused": "true",
    "scheduler.type": "cosine_annealing_with_warmup",
    "scheduler.num_warmup_steps": 30,
}


def endorsi(workspace: Workspace, *words: object) -> None:
    command = [Path(sys.executable).with_name("endorsi"), "-w", workspace.root, *words]
    subprocess.run(list(map(str, command)), env=os.environ | ONE_THREAD, check=True, stdout=sys.stderr)


@contextmanager
def timed(name: str) -> Iterator[None]:
    """Prints what the commands inside took."""

    def clocks_s() -> tuple[float, float]:
        return time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    started_s = clocks_s()
    yield
    wall_s, cpu_s = (now - then for now, then in zip(clocks_s(), started_s, strict=True))
    print(f"{name} trained in {cpu_s:.1f} CPU s, and {wall_s:.1f} s by the clock.", flush=True)


def record_drives(workspace: Workspace, rig: str, arguments: argparse.Namespace) -> None:
    """Both sides learn from the drives that succeeded."""
    if DATASET not in dataset_names(workspace):
        where = ["--rig", rig, "--scene", arguments.scene, *(f"--set={pair}" for pair in arguments.set)]
        endorsi(workspace, "evaluate", TELEOP, "--record", "--trials", arguments.drives, "--jobs", 1, *where)
        endorsi(workspace, "data", "import", "--teleop", "--name", DATASET)
    drives = [entry for entry in select_trials(workspace, candidate=TELEOP) if entry.result == "S"]
    print(f"Successful drives: {len(drives)}, of {sum(entry.seal.frames for entry in drives)} frames in all.")


def shrink(export: Path, side_px: int) -> None:
    """ACT reads pictures as they are stored. It draws them at random, so each becomes a key frame."""
    for path in export.rglob("*.mp4"):
        pictures = list(read_frames(path, side_px))
        with av.open(path, "w") as video:
            stream = video.add_stream("libx264", rate=RATE_HZ, options={"g": "1", "crf": "10"})
            stream.width, stream.height, stream.pix_fmt = side_px, side_px, "yuv444p"
            for pixels in pictures:
                video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
            video.mux(stream.encode())
    info = json.loads((export / INFO).read_text())
    camera = info["features"][CAMERA]
    camera["shape"] = [side_px, side_px, 3]
    camera["info"] |= {"video.height": side_px, "video.width": side_px, "video.pix_fmt": "yuv444p"}
    (export / INFO).write_text(json.dumps(info))


def make_act(workspace: Workspace, name: str, arguments: argparse.Namespace) -> None:
    steps = arguments.act_steps
    options = ACT_OPTIONS | {"steps": steps, "log_freq": max(steps // 10, 1)}
    options |= dict(pair.split("=", 1) for pair in arguments.act)
    with tempfile.TemporaryDirectory() as folder:
        export, run = Path(folder, "export"), Path(folder, "run")
        endorsi(workspace, "data", "export", DATASET, export)
        shrink(export, arguments.act_side)
        with timed(name):
            logged = train_act(arguments.python, export, run, options)
        print("Its loss in each tenth of the run:", *(line.loss for line in logged), flush=True)
        source = [run / "checkpoints/last", "--lerobot-python", arguments.python]
        endorsi(workspace, "candidate", "add", *source, "--name", name, "--dataset", DATASET)


def make_ours(workspace: Workspace, name: str, _: argparse.Namespace) -> None:
    with timed(name):
        endorsi(workspace, "evolve", TELEOP, "--name", name)


ARMS = {"act": make_act, "ours": make_ours}


def score(workspace: Workspace, name: str, rig: Rig, arguments: argparse.Namespace) -> None:
    """Prints how its trials ended, and what a frame cost: the policy, its guards and the control loop."""
    tick, frame_ms = VirtualSession.tick, []

    def timed_tick(*given: object) -> object:
        started_s = time.process_time()
        output = tick(*given)
        frame_ms.append(1000 * (time.process_time() - started_s))
        return output

    seeds = Seeds("tuning" if arguments.tuning else "evaluation", 0, arguments.trials)
    trials = load_candidate(workspace, name), arguments.scene, seeds, parse_settings(arguments.set)
    with patch.object(VirtualSession, "tick", timed_tick):
        results = run_trials(*trials, rig=rig, workspace=workspace, jobs=1)
    print(f"{name} on {seeds.stream} seeds: {summarise(results).describe()}")
    median, p99 = np.percentile(frame_ms, [50, 99])
    print(f"A frame took {median:.2f} ms of CPU at the median, and {p99:.2f} at p99.", flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rig", type=Path, help="the file of a `gym` rig; by default the twin")
    parser.add_argument("--scene", default="airway")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="for `reset`")
    parser.add_argument("--drives", type=int, default=1)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--tuning", action="store_true", help="run on tuning seeds, to choose settings")
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=list(ARMS))
    parser.add_argument("--act-steps", type=int, default=200)
    parser.add_argument("--act-side", type=int, default=ACT_SIDE_PX, help="of its pictures, in pixels")
    parser.add_argument("--act", action="append", default=[], metavar="KEY=VALUE", help="for its trainer")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    folder = arguments.folder.absolute()
    workspace = Workspace(folder) if folder.exists() else Workspace.create(folder)
    if arguments.rig:
        shutil.copy(arguments.rig, workspace.rigs)
    rig = load_rig(workspace, arguments.rig.stem if arguments.rig else TWIN)
    record_drives(workspace, rig.name, arguments)
    for arm in arguments.arms:
        name = f"{arm}-{len(frozen_names(workspace)) + 1}"
        ARMS[arm](workspace, name, arguments)
        score(workspace, name, rig, arguments)


if __name__ == "__main__":
    main()
