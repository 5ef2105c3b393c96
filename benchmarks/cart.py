"""The cart's path in real time: a 30 s trial, then what `kill -9` and SIGSTOP of the host cost.

Usage: python -m benchmarks.cart WORKSPACE CANDIDATE VIDEO [--endorsi PATH]
It adds a rig and trials to the workspace, so give it a copy.
"""

import argparse
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from endorsi.evidence.recordings import Recording, open_recording
from endorsi.evidence.trials import list_trials
from endorsi.evidence.workspace import Workspace
from endorsi_core import PtyBoard

RIG = "cart-benchmark"
BLOWS = 5
MOVES_WITHIN_S = 20


class Bench:
    def __init__(self, endorsi: Path, workspace: Workspace, candidate: str, video: Path) -> None:
        self.command, self.workspace = [endorsi, "-w", workspace.root], workspace
        self.candidate, self.video = candidate, video.resolve()

    def call(self, *words: str) -> None:
        subprocess.run([*self.command, *words], check=True, stdout=subprocess.DEVNULL)

    @contextmanager
    def armed(self, port: str) -> Iterator[subprocess.Popen[str]]:
        (self.workspace.rigs / f"{RIG}.toml").write_text(
            f'platform="er2"\nport="{port}"\ncamera="{self.video}"\n'
        )
        self.call(
            "authorise", self.candidate, "--rig", RIG, "--trials", "1", "--operator", "benchmark", "--yes"
        )
        words = [*self.command, "run", self.candidate, "--rig", RIG, "--terminal"]
        with subprocess.Popen(
            words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
        ) as host:
            try:
                # A scope that was left away from its neutral pose takes a second n.
                while not next(host.stdout).startswith("neutral"):
                    print("n", end="", file=host.stdin, flush=True)
                host.stdout.readline()
                print(file=host.stdin, flush=True)
                if not (answer := host.stdout.readline()).startswith("armed"):
                    sys.exit(answer)
                yield host
            finally:
                host.kill()

    def newest(self) -> Recording:
        return open_recording(self.workspace, list_trials(self.workspace)[-1].id)


def whole_trial(bench: Bench) -> None:
    with subprocess.Popen([*bench.command, "board", "simulate"], stdout=subprocess.PIPE, text=True) as board:
        try:
            with bench.armed(board.stdout.readline().strip()) as host:
                time.sleep(30)
                host.communicate("f")
        finally:
            board.terminate()
    recording = bench.newest()
    recording.check()
    ticks = recording.ticks
    missed = round((ticks["time_s"][-1] - ticks["time_s"][0]) * 20) + 1 - len(ticks)
    reasons = dict(
        zip(*(column.tolist() for column in np.unique(ticks["reason"], return_counts=True)), strict=True)
    )
    print(
        f"30 s trial: {len(ticks)} ticks, {missed} missed, worst {ticks['late_ms'].max():.2f} ms late; "
        f"{sum(1 for _ in recording.frames())} frames in the sealed video; reasons {reasons}"
    )


def blow(bench: Bench, number: signal.Signals, after_s: float) -> tuple[float, float]:
    """Milliseconds from the last command to zero outputs, and seconds by which the record falls short."""
    with PtyBoard("six") as board, bench.armed(board.path) as host:
        armed_s = time.monotonic()
        time.sleep(after_s)
        # A navigator holds still wherever the video shows no way on.
        while not board.outputs.any():
            if time.monotonic() - armed_s > MOVES_WITHIN_S:
                sys.exit("The candidate holds still on this video, so a stop would show nothing.")
            time.sleep(0.005)
        host.send_signal(number)
        lived_s = time.monotonic() - armed_s
        time.sleep(0.5)
        if board.outputs.any():
            sys.exit("The motors did not stop.")
        stop_ms = (board.zeroed_ns - board.commanded_ns) / 1e6
    recording = bench.newest()
    bench.call("trials", "label", recording.header.id, "F")
    return stop_ms, lived_s - min(recording.ticks["time_s"][-1], recording.frame_times_s[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("candidate")
    parser.add_argument("video", type=Path)
    parser.add_argument("--endorsi", type=Path, default=Path(sys.executable).with_name("endorsi"))
    options = parser.parse_args()
    bench = Bench(options.endorsi, Workspace(options.workspace), options.candidate, options.video)
    whole_trial(bench)
    for number in (signal.SIGKILL, signal.SIGSTOP):
        stops_ms, shorts_s = np.transpose([blow(bench, number, 1 + 0.013 * turn) for turn in range(BLOWS)])
        print(
            f"{number.name}, {BLOWS} times: outputs zero {stops_ms.min():.2f} to {stops_ms.max():.2f} ms "
            f"after the last command; the record is short by at most {shorts_s.max():.3f} s"
        )
    bench.call("verify")


if __name__ == "__main__":
    main()
