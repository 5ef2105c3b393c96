"""Whether each axis moves the picture as its role says, and when."""

from collections.abc import Sequence
from typing import Literal

import msgspec
import numpy as np

from endorsi.data.looks import Sight
from endorsi.data.tables import Floats
from endorsi.errors import Refusal
from endorsi.evidence.video import RATE_HZ
from endorsi.robot.robot import ROLES, Axis, Robot, Role

Agreement = Literal["agrees", "reversed", "swapped", "delayed", "unknown"]

LAGS = np.arange(-2 * RATE_HZ, 2 * RATE_HZ + 1)  # steps by which the picture may follow the command
USUAL_LAG = 2
SLACKS_DEG = np.array([0.0, 1.0, 2.0, 4.0, 6.0])  # either side of the middle
IS_NORMAL = (LAGS >= -0.1 * RATE_HZ) & (LAGS <= 0.3 * RATE_HZ)
MIN_MOVES = 30
MIN_MOTION = 1e-3  # a step, in the units of `PictureMotion`; less is an encoder's noise
MIN_CORRELATION = 0.5
MIN_SIGNIFICANCE = 3.0  # standard errors


class Response(msgspec.Struct, frozen=True):
    """How the picture answers one axis's commands."""

    axis: str
    verdict: Agreement
    acts_as: Role | None = None  # the role whose motion the picture shows
    correlation: float | None = None  # between the commands and that motion
    delay_s: float | None = None  # None for a steady command, which shows only its direction

    @property
    def is_misdirected(self) -> bool:
        return self.verdict in ("reversed", "swapped")

    @property
    def summary(self) -> str:
        if self.verdict == "unknown":
            return "too little shows in the picture to check it"
        minus = "minus " if (self.correlation or 0) < 0 else ""
        when = ""
        if self.delay_s is not None:
            when = f" {abs(self.delay_s):.2f} s {'later' if self.delay_s >= 0 else 'earlier'}"
        return f"the picture moves as for {minus}{self.acts_as}{when} (correlation {self.correlation:.2f})"

    @property
    def finding(self) -> str | None:
        remedy = {
            "reversed": "Put a minus before its column in --actions",
            "swapped": "Check the order in --actions, and --rotation",
            "delayed": "If the log and the video are out of step, add that to --offset",
        }.get(self.verdict)
        return remedy and f"{self.axis} is {self.verdict}: {self.summary}. {remedy}"


def compare_axes(sights: Sequence[Sight], robot: Robot) -> list[Response]:
    motion = np.concatenate([sight.moves[:, 2:] for sight in sights])
    if len(motion) < MIN_MOVES:
        return [Response(axis.name, "unknown") for axis in robot.axes]
    # One wild step, as at a cut, must not decide.
    motion = np.clip(motion, *np.percentile(motion, [2, 98], axis=0))
    responses = [
        _respond(axis, [(sight.moves, sight.travel[:, index]) for sight in sights], motion)
        for index, axis in enumerate(robot.axes)
    ]
    # Two axes that are steered together both fit the larger motion, which belongs to the one with its role.
    explained = {response.acts_as for response in responses if response.verdict != "swapped"}
    return [
        Response(own.axis, "unknown") if own.verdict == "swapped" and own.acts_as in explained else own
        for own in responses
    ]


def check_directions(responses: Sequence[Response]) -> None:
    """Refuse commands that the pictures contradict."""
    if wrong := [response for response in responses if response.is_misdirected]:
        problems = "; ".join(f"{own.axis} is {own.verdict}, as {own.summary}" for own in wrong)
        raise Refusal(
            f"the commands contradict the frames: {problems}. Reorder or negate columns in --actions, "
            "give --turn-actions if they belong to the picture before its turn, "
            "or insist with --keep-actions."
        )


def _respond(axis: Axis, runs: Sequence[tuple[Floats, Floats]], motion: Floats) -> Response:
    """The picture's response to one axis. `runs` holds each episode's moves, and this axis's travel."""
    own = ROLES.index(axis.role)
    # [slacks, lags, moves]. Slack in a tendon would otherwise pass for a delay.
    slacks = SLACKS_DEG if axis.unit == "deg" else SLACKS_DEG[:1]
    commanded = np.concatenate([_commanded(*run, slacks) for run in runs if len(run[0])], axis=-1)
    correlations = _cosines(commanded - commanded.mean(axis=-1, keepdims=True), motion - motion.mean(axis=0))
    directions = _cosines(commanded, motion)
    score = _plausibility(correlations, directions, own)
    best = np.unravel_index(score.argmax(), score.shape)
    slack, lag, part = best
    correlation, delay_s = float(correlations[best]), float(LAGS[lag] / RATE_HZ)
    if score[best] > 0 and _is_significant(correlation, commanded[slack, lag], motion[:, part]):
        # Slow commands fit a wide range of lags almost equally well.
        in_time = correlations[:, IS_NORMAL, own].max()
        is_timely = 1 - max(in_time, 0) ** 2 <= 1.15 * (1 - correlation**2)
        verdict: Agreement = "agrees" if is_timely else "delayed"
        if part != own or correlation < 0:
            verdict = "reversed" if part == own else "swapped"
        return Response(axis.name, verdict, ROLES[part], round(correlation, 2), delay_s)
    # A command that hardly varies still has a direction.
    usual = USUAL_LAG - LAGS[0]
    steady = float(directions[0, usual, own])
    is_moving = commanded[0, usual] != 0
    if (
        abs(steady) >= 0.6
        and is_moving.sum() >= MIN_MOVES
        and np.median(np.abs(motion[is_moving, own])) > MIN_MOTION
    ):
        return Response(axis.name, "agrees" if steady > 0 else "reversed", axis.role, round(steady, 2))
    return Response(axis.name, "unknown")


def _commanded(moves: Floats, travel: Floats, slacks: Floats) -> Floats:
    """[slacks, lags, moves]: how far the tip would go in each move, so many steps after its commands."""
    steps = moves[:, :2].astype(int) - LAGS[:, None, None]
    # Nothing says what was commanded outside the episode, so its first and last commands are held.
    margin = LAGS[-1] + 1
    speeds = np.pad(np.diff(travel[: steps.max() + 1]), margin, mode="edge")
    tips = np.zeros((len(speeds) + 1, len(slacks)))
    for step, reached in enumerate(np.cumsum(speeds), 1):
        tips[step] = np.minimum(np.maximum(tips[step - 1], reached - slacks), reached + slacks)
    return np.asarray(np.diff(tips.T[:, steps + margin], axis=-1)[..., 0])


def _plausibility(correlations: Floats, directions: Floats, own: int) -> Floats:
    """[slacks, lags, roles]: how well each explains the motion, or zero if it does not.

    A command that repeats fits at several lags, and one that goes with another fits that one's motion too.
    So the plainest explanation wins, unless another is clearly better.
    """
    strength, lags = np.abs(correlations), LAGS[:, None]
    around = np.pad(strength, ((0, 0), (1, 1), (0, 0)), constant_values=1)
    is_peak = (strength >= around[:, :-2]) & (strength >= around[:, 2:])
    is_own = np.arange(len(ROLES)) == own
    # Two faults at once are less likely than a coincidence.
    is_single = (is_own & (correlations > 0)) | ((lags >= 0) & (lags <= RATE_HZ // 2))
    is_consistent = directions * np.sign(correlations) > 0.4
    slack = 0.01 * np.arange(len(strength))[:, None, None]
    score = strength + 0.1 * is_own - 0.01 * np.abs(lags - USUAL_LAG).clip(max=25) - slack
    return np.where(is_peak & is_single & is_consistent, score, 0)


def _cosines(commanded: Floats, motion: Floats) -> Floats:
    """[slacks, lags, roles]: the cosine between each series of commands and each role's motion."""
    lengths = np.linalg.norm(commanded, axis=-1, keepdims=True) * np.linalg.norm(motion, axis=0)
    return np.asarray(commanded @ motion / (lengths + 1e-6))


def _is_significant(correlation: float, command: Floats, motion: Floats) -> bool:
    """Whether it is beyond chance. Smooth signals hold few independent samples, by Bartlett's formula."""
    if abs(correlation) < MIN_CORRELATION or motion.std() < MIN_MOTION / 2:
        return False

    def memory(values: Floats) -> Floats:
        centred = values - values.mean()
        gaps = range(1, min(2 * RATE_HZ, len(values) // 4))
        return np.array([centred[gap:] @ centred[:-gap] / (centred @ centred) for gap in gaps])

    independent = len(command) / max(1 + 2 * float(memory(command) @ memory(motion)), 1)
    return bool(np.arctanh(min(abs(correlation), 0.999)) * np.sqrt(independent) >= MIN_SIGNIFICANCE)
