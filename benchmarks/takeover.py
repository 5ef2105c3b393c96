"""How soon a key pressed in Chromium takes a Gymnasium rig over from a candidate, as a Markdown table.

Usage: python -m benchmarks.takeover RIG.toml [TAKEOVERS]
`endorsi run` is its own process. Each takeover is timed from before Playwright is asked to press the key,
to the first `step` of the environment whose action holds the key's axis. The planner that hangs is a real
graph, which spins on one core from half a second into each attempt.
"""

import random
import sys
import tempfile
import time
import tomllib
from collections.abc import Callable
from pathlib import Path

import gymnasium
import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from playwright.sync_api import Page

from endorsi.evidence.authorisations import authorise
from endorsi.evidence.recordings import open_recording
from endorsi.evidence.selection import select_trials
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rigs import load_rig
from endorsi.runtime.planner import Planner
from tests.browser import chromium
from tests.builders import FRAME_INPUT, add_candidate, constant_graph, graph_bytes
from tests.console.launching import Operator, launch

TAKEOVERS = 30
HANG_AT_TICK, HANG_S = 10, 1.0
ADVANCE = (4, 0, 0)
STEP = np.dtype([("time_ns", "i8"), ("action", "f8", 3)])


class Logged(gymnasium.Wrapper):
    """Another environment, which appends the time and the action of each step to a file."""

    def __init__(self, inner: str, log: str) -> None:
        super().__init__(gymnasium.make(inner))
        self._log = Path(log).open("ab", buffering=0)  # noqa: SIM115

    def step(self, action):
        self._log.write(np.array((time.monotonic_ns(), action), STEP).tobytes())
        return super().step(action)


gymnasium.register("Logged-v0", lambda **options: Logged(**options))


def spinning_graph(turns: int, from_tick: int) -> bytes:
    value = helper.make_tensor_value_info
    body = helper.make_graph(
        [helper.make_node("Identity", ["go"], ["go_on"]), helper.make_node("Sin", ["before"], ["after"])],
        "spin",
        [
            value("turn", TensorProto.INT64, []),
            value("go", TensorProto.BOOL, []),
            value("before", TensorProto.FLOAT, [8, 3]),
        ],
        [value("go_on", TensorProto.BOOL, []), value("after", TensorProto.FLOAT, [8, 3])],
    )
    nodes = [
        helper.make_node("GreaterOrEqual", ["elapsed_ticks", "from_tick"], ["hung"]),
        helper.make_node("Constant", [], ["zeros"], value=numpy_helper.from_array(np.zeros((8, 3), "f4"))),
        helper.make_node("Loop", ["turns", "hung", "zeros"], ["spun"], body=body),
        helper.make_node("Add", ["spun", "advance"], ["chunk"]),
    ]
    constants = {"turns": turns, "from_tick": from_tick, "advance": np.float32(ADVANCE)}
    return graph_bytes(nodes, constants, [FRAME_INPUT, value("elapsed_ticks", TensorProto.INT64, [])])


def hanging_graph() -> bytes:
    turns = 10_000
    taken_s = Planner(spinning_graph(turns, 0)).warm_p99_ms(runs=5) / 1000
    return spinning_graph(int(turns * HANG_S / taken_s), HANG_AT_TICK)


def first_step(log: Path, since_ns: int, wanted: Callable[[NDArray[np.float64]], NDArray[np.bool]]) -> int:
    """When the first wanted action came, or 0 if none does within 2 s."""
    deadline_s = time.monotonic() + 2
    while time.monotonic() < deadline_s:
        steps = np.fromfile(log, STEP)
        if (times_ns := steps["time_ns"][(steps["time_ns"] > since_ns) & wanted(steps["action"])]).size:
            return int(times_ns[0])
        time.sleep(0.01)
    return 0


def take_over(page: Page, log: Path, hung: bool) -> float | None:
    """Milliseconds, or None if the key never reached the rig."""
    operator, start_ns = Operator(page), time.monotonic_ns()
    operator.arm()
    moving_ns = first_step(log, start_ns, lambda actions: actions[:, 0] > 0)
    if hung:  # the watchdog then holds the scope still
        first_step(log, moving_ns, lambda actions: actions[:, 0] == 0)
    time.sleep(random.uniform(0, 0.05))
    pressed_ns = time.monotonic_ns()
    page.keyboard.down("ArrowUp")
    turned_ns = first_step(log, pressed_ns, lambda actions: actions[:, 1] > 0)
    page.keyboard.up("ArrowUp")
    operator.label("f")
    return (turned_ns - pressed_ns) / 1e6 if turned_ns else None


def planner_was_hung(workspace: Workspace, trial_id: str) -> bool:
    """Whether the newest plan was over 150 ms old when the takeover began."""
    recording = open_recording(workspace, trial_id)
    first = int(recording.ticks["intervention"].argmax())
    newest = recording.ticks["frame"][: first + 1].max()
    return bool(recording.ticks["time_s"][first] - recording.frame_times_s[newest] > 0.15)


def main() -> None:
    text = Path(sys.argv[1]).read_text()
    count = int(sys.argv[2]) if sys.argv[2:] else TAKEOVERS
    print("| Key to the rig, in ms | Takeovers | Median | Worst | Attempts that a fault ended first |")
    print("|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder, chromium() as browser, browser.new_page() as page:
        workspace, log = Workspace.create(Path(folder, "lab")), Path(folder, "steps")
        inner = tomllib.loads(text)["env"]
        text = text.replace(inner, "benchmarks.takeover:Logged-v0")
        (workspace.rigs / "timed.toml").write_text(f'{text}\n[options]\ninner = "{inner}"\nlog = "{log}"\n')
        for name, graph in (("running", constant_graph(ADVANCE)), ("hung", hanging_graph())):
            candidate = add_candidate(workspace, name, graph)
            authorise(workspace, candidate, load_rig(workspace, "timed"), count, "benchmark")
            with launch(workspace, "run", name, "--rig", "timed") as console:
                page.goto(console.url)
                tries = [take_over(page, log, name == "hung") for _ in range(count)]
            times_ms = [time_ms for time_ms in tries if time_ms is not None]
            trials = select_trials(workspace, candidate=name)
            if tries.count(None) > sum(trial.stop != "operator" for trial in trials):
                sys.exit(f"With the planner {name}, a key never reached the rig, and no fault explains it.")
            hung = sum(planner_was_hung(workspace, trial.id) for trial in trials if trial.assisted)
            print(
                f"| Planner {name} (on record as late in {hung}) | {len(times_ms)} "
                f"| {np.median(times_ms):.0f} | {max(times_ms):.0f} | {count - len(times_ms)} |"
            )


if __name__ == "__main__":
    main()
