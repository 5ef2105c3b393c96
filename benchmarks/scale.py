"""Imports and trains on the paper's 29,000 frames, then on ten times as many, for time and peak memory.

python benchmarks/scale.py [FRAMES ...]

It needs about 7 GB of temporary disk. Each training run is one tenth of a pass over its dataset.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from endorsi.evidence.video import RATE_HZ, VideoWriter
from endorsi_core import FRAME_SIDE

EPISODE_FRAMES = 145  # the paper's mean
BATCH = 32


def write_recordings(folder: Path, episodes: int) -> None:
    """Each episode has its own log and a link to one video, which is decoded anew for each."""
    folder.mkdir()
    random = np.random.default_rng(0)
    texture = cv2.resize(random.integers(256, size=(24, 24, 3), dtype=np.uint8), (FRAME_SIDE, FRAME_SIDE))
    with VideoWriter(folder / "0.mp4") as video:
        for index in range(EPISODE_FRAMES):
            video.write(np.roll(texture, index, axis=1))
    for episode in range(episodes):
        if episode:
            (folder / f"{episode}.mp4").hardlink_to(folder / "0.mp4")
        times_s = np.arange(EPISODE_FRAMES) / RATE_HZ + random.uniform(0, 0.005, EPISODE_FRAMES)
        table = np.column_stack([times_s, random.normal(size=(EPISODE_FRAMES, 3)).cumsum(axis=0)])
        np.savetxt(folder / f"{episode}.csv", table, "%.4f", ",", header="timestamp,m1,m3,m4", comments="")


def measure(command: str, folder: Path) -> str:
    """Runs `endorsi COMMAND`, and describes what it cost."""
    start_s = time.perf_counter()
    words = [sys.executable, "-m", "endorsi", *command.split()]
    with subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"`endorsi {command}` failed.")
    wall_s, cpu_s = time.perf_counter() - start_s, usage.ru_utime + usage.ru_stime
    return f"{wall_s:8.2f} s {cpu_s:8.2f} s of CPU {usage.ru_maxrss / 1024:6.0f} MB  {command}"


def main(sizes: list[int]) -> None:
    for frames in sizes:
        print(f"{frames:,} frames", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            write_recordings(Path(scratch, "recordings"), frames // EPISODE_FRAMES)
            for command in (
                "init .",
                "data import recordings --name demos",
                "data audit demos",
                "data export demos exported",
                "verify",
                f"train --name clone --batch-size {BATCH} --steps {frames // BATCH // 10}",
            ):
                print(measure(command, Path(scratch)), flush=True)


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or [29_000, 290_000])
