"""Moves one motor back and forth, by as much as the picture shows, and fits how the picture answered."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from endorsi.calibration.eyes import Eye
from endorsi.calibration.motors import Motors, Signs
from endorsi.calibration.response import Response, fit_response
from endorsi.errors import Refusal
from endorsi.picture_motion import Floats
from endorsi.robot.robot import ROLES, Role
from endorsi.runtime.frames import Frame
from endorsi.runtime.motion_guard import UNSEEN
from endorsi_core import SECOND_NS, Reason, Snapshot

# Each of these has one entry for each of `ROLES`.
WAYS = (("forward", "back"), ("up", "down"), ("left", "right"), ("anticlockwise", "clockwise"))
KINDS = np.array([0, 1, 1, 2])  # the bending motors may be swapped; no others may
SPEEDS = np.array([4.0, 8.6, 8.6, 17.0])  # nominal, in mm/s or deg/s
LONGEST = 0.85 * UNSEEN  # a stroke, by the nominal rates. The motion guard need never end one

# Strokes, in the eye's steps. The picture ends each one, so a wrong nominal rate cannot make it long.
NUDGE = (0.5, -0.5)  # one roller of a pair may give only half the speed
BACK_AND_FORTH = (2, -1.5, 1.5, -1.7)  # all on one side of the start, where the shaft may be at its stop
SIDE_TO_SIDE = (1, -2, 2, -1)
LEAST_ANSWER = 0.35  # steps
PAUSE_S = 0.5


class Jogger(Protocol):
    """A rig that moves without recording a trial."""

    motors: Motors

    def armed(self, signs: Signs) -> AbstractContextManager[None]:
        """Arm with `motors.config(signs)`. Leaving stops the motors."""

    def step(self, command: Floats) -> Frame:
        """Hold a command for each axis, and return the next frame. Refuses if the motors were stopped."""

    def records(self) -> NDArray[np.void]:
        """The control loop's, of the newest arming."""


def check_free(loop: Snapshot, cause: str) -> None:
    if not loop.armed or loop.reason == Reason.TRAVEL_LIMIT:
        raise Refusal(f"the calibration was stopped. {cause}")


class Way(NamedTuple):
    """Where a positive command takes the scope."""

    slot: int  # of `ROLES`
    sign: int

    def __str__(self) -> str:
        return WAYS[self.slot][self.sign < 0]


class Strokes:
    """Drives motors through a `Jogger` while an `Eye` watches."""

    def __init__(self, jogger: Jogger, eye: Eye) -> None:
        self._robot, self._jogger, self._eye = jogger.motors.rig.robot, jogger, eye
        self._seen: list[tuple[float, Floats]] = []

    def nudge(self, name: str, signs: Signs, role: Role) -> Way:
        return self._run(name, signs, role, NUDGE)

    def measure(self, name: str, signs: Signs, role: Role) -> tuple[Way, Response]:
        way = self._run(name, signs, role, BACK_AND_FORTH if role == "insert" else SIDE_TO_SIDE)
        ticks = self._jogger.records()
        tick_times_s, commands = ticks["time_ns"] / SECOND_NS, ticks["limited"][:, ROLES.index(role)]
        times_s, places = (np.array(column) for column in zip(*self._seen, strict=True))
        own = KINDS[way.slot] == KINDS
        response = fit_response(tick_times_s, commands.astype(float), times_s, places[:, own])
        if response.unexplained > self._eye.max_unexplained:
            raise Refusal(
                f"the picture did not follow {name} steadily ({response.unexplained:.0%} of its motion is "
                "unexplained). Hold the scope and the scene still, and check for slipping."
            )
        return way, response

    def _run(self, name: str, signs: Signs, role: Role, strokes: Sequence[float]) -> Way:
        with self._jogger.armed(signs):
            self._eye.open(role)
            self._seen = []
            self._pause()
            way = self._stroke(role, strokes[0])
            if way is None:
                # That side may be a stop or a wall. If the camera is dead, this undoes the stroke.
                strokes = [-steps for steps in strokes]
                way = _answered(name, self._stroke(role, strokes[0]))
            if KINDS[way.slot] != KINDS[ROLES.index(role)]:
                raise Refusal(f"{name} moves the scope {way}, which is another motor's job. Check its plug.")
            del self._seen[:-1]
            for steps in strokes[1:]:
                if _answered(name, self._stroke(role, steps)) != way:
                    raise Refusal(f"{name} does not reverse. Check its driver's direction wire.")
        return way

    def _stroke(self, role: Role, steps: float) -> Way | None:
        """Drive until the picture has moved so many steps, then rest. None if it hardly moved."""
        slot, axis = ROLES.index(role), self._robot.axis(role)
        units = min(SPEEDS[slot] / axis.rate, axis.max_command)
        command = self._robot.by_axis(np.eye(len(ROLES))[slot] * math.copysign(units, steps))
        # Among walls each motor does a little of the others' jobs too, so those count for less.
        step = self._eye.step * np.where(KINDS[slot] == KINDS, 1, self._eye.side_effects)
        start_s, start = self._seen[-1]
        end_s = start_s + LONGEST[slot] / (units * axis.rate)
        now_s, place = start_s, start
        while now_s < end_s and (np.abs(place - start) < abs(steps) * step).all():
            now_s, place = self._look(command)
        moved = (self._pause() - start) / step
        most = int(np.abs(moved).argmax())
        return Way(most, int(np.sign(moved[most] * steps))) if abs(moved[most]) >= LEAST_ANSWER else None

    def _pause(self) -> Floats:
        rest = np.zeros(len(self._robot.axes))
        start_s, place = self._look(rest)
        while self._seen[-1][0] - start_s < PAUSE_S:
            _, place = self._look(rest)
        return place

    def _look(self, command: Floats) -> tuple[float, Floats]:
        frame = self._jogger.step(command)
        self._seen.append((frame.captured_ns / SECOND_NS, self._eye.place(frame.pixels)))
        return self._seen[-1]


def _answered(name: str, way: Way | None) -> Way:
    if way is None:
        raise Refusal(
            f"{name} hardly moved the picture. Check the motor's power, that the tip is free, that this is "
            "the scope's camera, and that the rig file's rates are not far too high."
        )
    return way
