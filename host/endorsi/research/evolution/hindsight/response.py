"""How the rig answers its commands, from the way that the picture moved."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from endorsi.errors import Refusal
from endorsi.research.evolution.hindsight.journey import Journey
from endorsi_models.navigator.steering import Steering

DELAYS_S = np.arange(0.05, 0.85, 0.05)
PLANNING_S = 0.05
# Under this correlation, the commands say too little of the picture.
TELLING = 0.4
# Less driving than this, back and forth, is lost in slack and sway.
LEAST_DRIVEN_DEG = 10.0
# A scope is mounted about this much askew from one trial to the next, so one trial cannot tell less.
MOUNTING_DEG = 15.0


@dataclass(frozen=True)
class Response:
    """How a rig answers, in the terms of `Steering`. A part is None where the trials do not show it."""

    delay_s: float | None
    side_deg: float | None
    skew_deg: float | None
    roll_gain: float | None

    def teach(self, steering: Steering) -> None:
        for name, value in vars(self).items():
            if value is not None:
                getattr(steering, name).fill_(value)

    def describe(self) -> str:
        forms = {
            "delay_s": "a delay of {:.2f} s",
            "side_deg": "{:.0f} deg of bending to half the picture",
            "skew_deg": "bending askew by {:.0f} deg",
            "roll_gain": "{:.2f} deg of picture to one of roll",
        }
        found = [forms[name].format(value) for name, value in vars(self).items() if value]
        return ", ".join(found) or "taken as usual, since the trials show too little steering to measure it"


def identify(journeys: Sequence[Journey]) -> Response:
    moves = np.concatenate([journey.moves[1:] for journey in journeys])
    sure = np.isfinite(moves[:, 0])
    moves = moves[sure]

    def steps(delay_s: float) -> NDArray[np.float64]:
        return np.asarray(np.concatenate([np.diff(j.delayed(delay_s).shown, axis=0) for j in journeys])[sure])

    def bending(rows: NDArray[np.float64]) -> NDArray[np.complex128]:
        return np.asarray(rows[:, 1] + 1j * rows[:, 2])

    def correlations(commanded: NDArray[np.float64]) -> tuple[complex, complex]:
        """Of the bending, and of the roll, with the picture's motion."""
        return _correlation(bending(commanded), bending(moves)), _correlation(commanded[:, 3], moves[:, 3])

    delay_s = float(max(DELAYS_S, key=lambda delay_s: sum(map(abs, correlations(steps(delay_s))))))
    commanded = steps(delay_s)
    _check_signs(commanded, moves)
    bent, rolled = correlations(commanded)
    side_deg = skew_deg = roll_gain = None
    if abs(bent) > TELLING:
        # Sizes are compared, since a regression would count every push at a wall as a weak motor.
        shifts = moves[:, 1:3][:, commanded[:, 1:3].any(axis=0)]
        side_deg = float(np.linalg.norm(commanded[:, 1:3]) / np.linalg.norm(shifts))
        angle_deg = -math.degrees(np.angle(bent))
        skew_deg = math.copysign(max(abs(angle_deg) - MOUNTING_DEG / math.sqrt(len(journeys)), 0), angle_deg)
    if rolled.real > TELLING:
        roll_gain = math.degrees(commanded[:, 3] @ moves[:, 3] / (commanded[:, 3] @ commanded[:, 3]))
    return Response(delay_s + PLANNING_S if side_deg or roll_gain else None, side_deg, skew_deg, roll_gain)


def _correlation(commanded: NDArray[np.inexact], seen: NDArray[np.inexact]) -> complex:
    if np.abs(commanded).sum() < LEAST_DRIVEN_DEG:
        return 0
    return complex(np.vdot(commanded, seen) / (np.linalg.norm(commanded) * np.linalg.norm(seen) + 1e-12))


def _check_signs(commanded: NDArray[np.float64], moves: NDArray[np.float64]) -> None:
    for slot, role in enumerate(("bend_up", "bend_left", "roll"), 1):
        # An askew scope shows some of each axis in the next, so what the others explain is taken out.
        others = np.delete(commanded, [0, slot], axis=1)
        both = np.column_stack([commanded[:, slot], moves[:, slot]])
        own = both - others @ np.linalg.lstsq(others, both)[0]
        if _correlation(own[:, 0], own[:, 1]).real < -TELLING:
            raise Refusal(
                f"in these trials, {role} moves the picture the wrong way. Mend the rig's signs, rotation "
                "and mirror with `endorsi rig calibrate`, and record new trials."
            )
