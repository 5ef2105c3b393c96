"""Puts a candidate on a rig: the settings of the C loop, and the one conversion between their units."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from endorsi.errors import Refusal
from endorsi.evidence.candidates import Manifest
from endorsi.robot.rigs import Rig
from endorsi.robot.robot import Robot
from endorsi.runtime.interfaces import Chunk, Observation, Pilot
from endorsi.runtime.planner import Planner
from endorsi_core import BOARD_OF, BOARDS, SECOND_NS, SLOTS, STILL_UNITS, TICK_NS, BoardInfo, LoopConfig

# For each role, in mm/s or deg/s. However coarse a robot's motor units, a faster plan is never a stop.
FASTEST_STILL = (1.0, 1.5, 1.5, 1.5)


def board_for(rig: Rig) -> BoardInfo:
    """The rig's usual board. Behind any driver but the serial one, it has a channel for each role."""
    return BOARDS[BOARD_OF[rig.platform] if rig.driver == "serial" else "direct"]


def loop_config(
    rig: Rig, manifest: Manifest | None = None, board: BoardInfo | None = None, by_hand: bool = False
) -> LoopConfig:
    """The C loop's settings, with the tighter of the rig's and the candidate's limits.

    With no manifest, decoding is newest-plan and the profile neutral.
    """
    robot = rig.robot
    board = board or board_for(rig)
    stated = manifest or Manifest(name="", robot=robot)
    spoken = stated.robot_on(robot)  # the robot whose axes and units the candidate's numbers are in
    conversion = stated.conversion_to(robot)

    def slots(values: ArrayLike) -> list[float]:
        return list(robot.by_role(values).tolist())

    def converted(values: ArrayLike) -> list[float]:
        return slots(np.asarray(values) @ conversion)

    def tighter(of_rig: list[float], of_candidate: ArrayLike) -> list[float]:
        return list(np.minimum(slots(of_rig), converted(spoken.by_axis(of_candidate))).tolist())

    limits = stated.limits
    maxima = limits.max_insertion, limits.max_bending, limits.max_bending, limits.max_roll
    rises = limits.insertion_rise, limits.bending_rise, limits.bending_rise, limits.roll_rise
    signs = rig.signs if rig.driver == "serial" else tuple(int(sign) for sign in slots(rig.signs))
    try:
        return LoopConfig(
            board=board,
            by_hand=by_hand,
            decoding=stated.decoding,
            ensemble_k=stated.ensemble_k,
            gain=spoken.by_role(stated.motor_gain).tolist(),
            bias=converted(stated.motor_bias),
            smoothing_s=stated.profile.smoothing_s,
            still=converted(np.minimum(STILL_UNITS, spoken.by_axis(FASTEST_STILL) / spoken.rates)),
            max_command=tighter([axis.max_command for axis in robot.axes], maxima),
            rise=tighter([axis.rise for axis in robot.axes], rises),
            signs=signs,
            swap_bending=rig.swap_bending,
            travel_limit=slots([axis.travel / axis.rate for axis in robot.axes]),
            sensor_limit=_sensor_limits(rig, board),
            reaction_s=rig.geometry.delay_ms / 1000 + TICK_NS / SECOND_NS,
            time_limit_s=min(rig.limits.trial_s, limits.trial_s),
        )
    except ValueError as error:
        whose = f" with candidate {manifest.name}" if manifest else ""
        raise Refusal(f"rig {rig.name}{whose} cannot be run: {error}.") from error


def _sensor_limits(rig: Rig, board: BoardInfo) -> list[float]:
    """For each slot, the limit on the board's own input, which the board enforces by itself."""
    limits = [np.inf] * SLOTS
    for name, (slot, _) in LoopConfig(board=board, swap_bending=rig.swap_bending).sensors.items():
        if (channel := rig.sensors.get(name)) and channel.limit and not channel.source:
            limits[slot] = channel.limit
    return limits


def motor_wiring(robot: Robot, board: BoardInfo, wired_as: Rig | None = None) -> NDArray[np.float64]:
    """`channels @ motor_wiring` is what a simulated robot's axes get of a board's outputs."""
    wiring = loop_config(wired_as, board=board) if wired_as else LoopConfig(board=board)
    return robot.by_axis([wiring.to_slots(row) for row in np.eye(len(board.channels))])


def for_rig(pilot: Pilot, manifest: Manifest, robot: Robot) -> Pilot:
    """A candidate's pilot in the axes and units of `robot`, or a refusal if it does not fit."""
    spoken = manifest.robot_on(robot)
    if isinstance(pilot, Planner):
        pilot.ports.check_fit(manifest.name, spoken, robot)
    return _Converted(pilot, spoken, robot)


class _Converted:
    def __init__(self, pilot: Pilot, spoken: Robot, robot: Robot) -> None:
        self._pilot = pilot
        self._conversion = spoken.conversion_to(robot).astype(np.float32)
        self._order = [robot.index(role) for role in spoken.roles]

    def reset(self, seed: int) -> None:
        self._pilot.reset(seed)

    def plan(self, observation: Observation) -> Chunk:
        if observation.position is not None:
            observation = replace(observation, position=observation.position[self._order])
        # A plan that is not finite stays so, and the loop refuses it whole.
        with np.errstate(all="ignore"):
            return self._pilot.plan(observation) @ self._conversion
