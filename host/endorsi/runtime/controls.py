"""What a person gives while the motors are armed: a command that takes over, and a hint."""

from bisect import bisect_right
from collections.abc import Callable

from numpy.typing import ArrayLike

from endorsi.robot.robot import Robot
from endorsi_core import ControlLoop

Clock = Callable[[], int]  # monotonic nanoseconds
Hint = tuple[float, float]  # up, left: the side on which the wanted opening lies
NO_HINT: Hint = (0.0, 0.0)


class Controls:
    """A person's takeover and hints during one arming. No method blocks, and any thread may call them."""

    def __init__(self, loop: ControlLoop, robot: Robot, clock: Clock) -> None:
        self._loop, self._robot, self._clock = loop, robot, clock
        self._hints: list[tuple[int, Hint]] = [(0, NO_HINT)]
        self._held = self._simulated_held = False
        self._simulated_hint = NO_HINT

    def steer(self, command: ArrayLike | None) -> None:
        """Take over with a command for each axis, and repeat it within 250 ms. None hands back."""
        self._held = command is not None
        if self._held or not self._simulated_held:
            self._send(command)

    def set_hint(self, hint: Hint) -> None:
        if hint != self.hint:
            self._hints.append((self._clock(), hint))

    def follow(self, hands: ArrayLike | None, hint: Hint) -> None:
        """The same from a simulator's person, at every step. A real one comes first."""
        self._simulated_held = hands is not None
        if not self._held:
            self._send(hands)
        if hint != self._simulated_hint:
            self._simulated_hint = hint
            self.set_hint(hint)

    @property
    def hint(self) -> Hint:
        return self._hints[-1][1]

    def hint_at(self, time_ns: int) -> Hint:
        return self._hints[bisect_right(self._hints, time_ns, key=lambda change: change[0]) - 1][1]

    def _send(self, command: ArrayLike | None) -> None:
        if command is None:
            self._loop.let_go(self._clock())
        else:
            self._loop.take_over(self._robot.by_role(command), self._clock())
