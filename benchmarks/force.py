"""How far past a rig's force limit a policy that pushes into a wall gets, on the twin.

The peak includes a whole breath after the stop, in which a wall may press on the still scope. Exits non-zero
if one is over 120%.
"""

import argparse
import sys
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import replace

from endorsi.drivers.gym import Simulation
from endorsi.robot.rig_tables import SensorChannel
from endorsi.runtime.config import loop_config
from endorsi.runtime.interfaces import Chunk, Observation
from endorsi.runtime.runner import Attempt
from endorsi.runtime.sensors import Sensors
from endorsi.runtime.virtual import VirtualSession
from endorsi.twin.simulators import find_simulator
from endorsi_core import CHUNK_STEPS, Reason

# For each scene, its settings and what the rig file says of the sensor. The panel is rigid, and its opening
# is moved out of the way. The airway is tissue, and narrows to less than the scope.
SCENES: dict[str, tuple[dict[str, float], dict[str, Any]]] = {
    "airway": ({"specimen": 0}, {}),
    "panel": ({"specimen": 0, "offset_mm": 20}, {"stiffness_n_mm": 3}),
}
ALLOWED = 1.2
WATCHED_TICKS = 100


@dataclass(frozen=True)
class Pusher:
    units: float

    def reset(self, seed: int) -> None:
        pass

    def plan(self, observation: Observation) -> Chunk:
        return np.tile(np.array([self.units, 0, 0], np.float32), (CHUNK_STEPS, 1))


def push(simulation: Simulation, sensor: SensorChannel, units: float, seed: int) -> tuple[float, bool]:
    """The peak force, and whether it was the sensor that disarmed the loop."""
    rig = replace(simulation.rig, sensors={"force": sensor})
    attempt = Attempt(robot=rig.robot, config=loop_config(rig), pilot=Pusher(units), guarded=False)
    step, forces_n, stopped = simulation.reset(seed), [], 0
    with VirtualSession(attempt, Sensors(rig.sensors)).armed() as session:
        while stopped < WATCHED_TICKS:
            step = simulation.step(session.tick(step.pixels, step.readings))
            forces_n.append(float(np.linalg.norm(np.asarray(step.readings["force"]))))
            stopped += not session.loop.armed
        reason = session.loop.snapshot().reason
    return max(forces_n), reason == Reason.SENSOR_LIMIT


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0, help="the first")
    parser.add_argument("--limit", type=float, default=1.0, help="in newtons")
    parser.add_argument("--stiffness", type=float, help="in place of the rig's; 0 never slows down")
    parser.add_argument("--units", type=float, nargs="+", default=[42])
    parser.add_argument("--scenes", nargs="+", default=list(SCENES))
    options = parser.parse_args()

    failed = 0
    print(f"{'scene':8} units  reached the limit  under 120%  worst")
    for scene in options.scenes:
        settings, keys = SCENES[scene]
        keys = keys if options.stiffness is None else {"stiffness_n_mm": options.stiffness}
        sensor = SensorChannel(unit="N", limit=options.limit, **keys)
        simulation = find_simulator(None, scene, settings).open(pictures=False, judged=False)
        with closing(simulation.env):
            for units in options.units:
                seeds = range(options.seed, options.seed + options.trials)
                results = np.array([push(simulation, sensor, units, seed) for seed in seeds])
                peaks = results[:, 0] / options.limit
                under = (peaks < ALLOWED).sum()
                failed += len(results) - under
                print(
                    f"{scene:8} {units:5g} {results[:, 1].sum():18.0f} {under:11} {peaks.max():6.0%}",
                    flush=True,
                )
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
