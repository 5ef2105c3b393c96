"""Which motors a calibration moves, and the rig file's values that follow from what it sees."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from endorsi.calibration.eyes import Eye
from endorsi.calibration.motors import Signs
from endorsi.calibration.response import Response
from endorsi.calibration.strokes import Jogger, Strokes, Way
from endorsi.errors import Refusal
from endorsi.robot.rig_files import RigKeys
from endorsi.robot.rigs import Rig
from endorsi.robot.robot import ROLES, Role
from endorsi_core import TICK_NS

RATE_KEYS: dict[Role, str] = {
    "insert": "feed_mm_s",
    "bend_up": "bend_deg_s",
    "bend_left": "bend_deg_s",
    "roll": "roll_deg_s",
}
BENDS: tuple[Role, ...] = ("bend_up", "bend_left")
MAX_SKEW_DEG = 35.0


@dataclass(frozen=True)
class Motor:
    """What a positive command did. A roller of a pair has only a direction."""

    name: str
    moves: str
    rate: float | None = None  # mm/s or deg/s, per unit; None where the picture has no scale
    backlash: float | None = None  # half-width, in mm or rad
    delay_ms: float | None = None  # from the command to the picture


@dataclass(frozen=True)
class Calibration:
    """A figure is None if it was not measured."""

    motors: tuple[Motor, ...]
    signs: Signs
    swap_bending: bool
    feed_mm_s: float | None
    bend_deg_s: float | None
    roll_deg_s: float | None
    backlash_rad: float | None  # of bending
    delay_ms: float  # as the rig file counts it: with the tick that planning takes

    def agrees_with(self, rig: Rig) -> bool:
        return (self.signs, self.swap_bending) == (rig.signs, rig.swap_bending)

    def rig_keys(self) -> RigKeys:
        figures = {key: getattr(self, key) for key in (*RATE_KEYS.values(), "backlash_rad", "delay_ms")}
        wiring = {"signs": self.signs, "swap_bending": self.swap_bending}
        return wiring | {f"geometry.{key}": value for key, value in figures.items() if value is not None}


def unseen_rates(rig: Rig, eye: Eye) -> list[str]:
    """The keys of the rates that a calibration with this eye cannot measure."""
    return list(dict.fromkeys(RATE_KEYS[role] for role in rig.robot.roles if role not in eye.scaled))


def calibrate(jogger: Jogger, eye: Eye, announce: Callable[[str], None] = lambda _: None) -> Calibration:
    """Measure every motor in turn. The scope ends near where it began."""
    rig = jogger.motors.rig
    robot = rig.robot
    if still := [axis.name for axis in robot.axes if not axis.max_command]:
        raise Refusal(f"rig {rig.name} limits {still[0]} to zero, so it cannot be jogged. Raise the limit.")
    strokes, signs = Strokes(jogger, eye), list(jogger.motors.signs)
    motors: list[Motor] = []
    measured: dict[Role, Motor] = {}
    ways: dict[Role, Way] = {}
    responses: list[Response] = []

    def only(places: Collection[int], wanted: Sequence[int] = (1,) * len(signs)) -> Signs:
        """Signs that leave every other motor off."""
        return tuple(sign * (place in places) for place, sign in enumerate(wanted))

    for role in robot.roles:
        names = jogger.motors.of(role)
        # Two motors of one axis would fight if one were reversed, so each is first tried alone.
        paired = len(names) > 1
        for place, name in names.items() if paired else ():
            announce(name)
            way = strokes.nudge(name, only([place]), role)
            signs[place] = way.sign
            motors.append(Motor(name, str(way)))
        name = "insertion" if paired and role == "insert" else " and ".join(names.values())
        announce(name)
        ways[role], response = strokes.measure(name, only(names, signs) if paired else only(names), role)
        if not paired:
            signs[next(iter(names))] = ways[role].sign
        elif ways[role].sign < 0:
            raise Refusal(
                "together the rollers do not move as each did alone. Check that they grip the shaft."
            )
        measured[role] = _motor(name, ways[role], response, robot.axis(role).rate, role in eye.scaled)
        motors.append(measured[role])
        responses.append(response)

    bending = [measured[role] for role in BENDS if role in measured]
    return Calibration(
        motors=tuple(motors),
        signs=tuple(signs),
        swap_bending=_swapped(measured, ways),
        feed_mm_s=_mean([measured[role].rate for role in measured if role == "insert"]),
        bend_deg_s=_mean([motor.rate for motor in bending]),
        roll_deg_s=_mean([measured[role].rate for role in measured if role == "roll"]),
        backlash_rad=_mean([motor.backlash for motor in bending]),
        delay_ms=float(round(1000 * _delay_s(responses) + TICK_NS / 1e6)),
    )


def _delay_s(responses: Sequence[Response]) -> float:
    """Friction and walls blur some motors' answers, so the best fits count most."""
    return fmean([each.delay_s for each in responses], [1 / (each.unexplained + 1e-3) for each in responses])


def _motor(name: str, way: Way, response: Response, stated_rate: float, scaled: bool) -> Motor:
    seen_rate = math.hypot(*response.rate)
    along_axis = min(np.abs(response.rate).max() / seen_rate, 1)
    skew_deg = math.degrees(math.acos(along_axis))
    if skew_deg > MAX_SKEW_DEG:
        raise Refusal(
            f"{name} moves the picture {skew_deg:.0f} degrees off its axes. "
            "Turn the camera or the scope until bending moves it straight up or across."
        )
    slack = response.backlash * (seen_rate if scaled else stated_rate)
    return Motor(
        name,
        str(way),
        rate=_rounded(seen_rate) if scaled else None,
        backlash=_rounded(slack if ROLES[way.slot] == "insert" else math.radians(slack)),
        delay_ms=round(1000 * response.delay_s),
    )


def _swapped(measured: dict[Role, Motor], ways: dict[Role, Way]) -> bool:
    bends = [role for role in BENDS if role in ways]
    astray = [measured[role] for role in bends if ROLES[ways[role].slot] != role]
    if len(astray) != 1:
        return bool(astray)
    said = " and ".join(f"{measured[role].name} steers {measured[role].moves}" for role in bends)
    if len(bends) > 1:
        raise Refusal(f"{said}, along one axis. Check the bending wires.")
    raise Refusal(f"{said}, but its role is {bends[0]}. Turn `rotation` in the rig file by 90 degrees.")


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return _rounded(fmean(known)) if known else None


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
