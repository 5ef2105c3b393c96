"""Labels a twin trial, as an operator labels a physical one."""

from collections import deque
from dataclasses import dataclass

from endorsi.evidence.lunges import LUNGE_UNITS, forward_rises
from endorsi.twin.interfaces import Verdict
from endorsi.twin.settings import TICK_S

OVERLAP_MM = 0.5
TOUCH_S = 2.0
LOST_S = 2.0
TIME_LIMIT_S = 180.0
FAST_UNITS = 20.0
# Before a blocked opening, a stop counts once the trial is this old and the scope has held for this long.
EARLIEST_STOP_S = 10.0
HOLD_S = 5.0
HOLD_MM = 1.0


@dataclass(frozen=True)
class Moment:
    """What the judge knows of one tick."""

    m1: float  # as the motors executed it
    clearance_mm: float
    arrived: bool
    opening_in_view: bool


def _ticks(seconds: float) -> int:
    return round(seconds / TICK_S)


def is_lunge(before: float, now: float) -> bool:
    """Between two ticks' insertion commands."""
    return bool(forward_rises([before, now])[1] >= LUNGE_UNITS)


class Judge:
    def __init__(self, blocked: bool) -> None:
        """Where the way is `blocked`, success is to stop short of it, and any contact fails."""
        self._blocked = blocked
        self._age = self._touching = self._lost = 0  # in ticks
        self._m1 = 0.0
        self._clearances_mm: deque[float] = deque(maxlen=_ticks(HOLD_S) + 1)

    def watch(self, moment: Moment) -> Verdict | None:
        """Call once a tick. Returns None while the trial goes on."""
        lunged = is_lunge(self._m1, moment.m1)
        self._m1 = moment.m1
        self._age += 1
        self._touching = self._touching + 1 if moment.clearance_mm <= 0 else 0
        self._lost = 0 if moment.opening_in_view else self._lost + 1
        self._clearances_mm.append(moment.clearance_mm)

        if lunged:
            return Verdict("E", "lunge")
        if moment.clearance_mm <= (0 if self._blocked else -OVERLAP_MM):
            return Verdict("E" if moment.m1 > FAST_UNITS else "F", "collision")
        if self._blocked:
            return Verdict("S", "stopped") if self._has_stopped() else None
        if moment.arrived:
            return Verdict("S", "passed")
        if self._touching >= _ticks(TOUCH_S):
            return Verdict("F", "touch")
        if self._lost >= _ticks(LOST_S):
            return Verdict("F", "lost")
        return Verdict("F", "time") if self._age >= _ticks(TIME_LIMIT_S) else None

    def _has_stopped(self) -> bool:
        """A creep is no stop if, kept up, it would reach the wall within the time limit."""
        left_s = TIME_LIMIT_S - self._age * TICK_S
        if left_s < TICK_S / 2:
            return True
        if self._age < _ticks(EARLIEST_STOP_S):
            return False
        now_mm = self._clearances_mm[-1]
        gained_mm = max(self._clearances_mm) - now_mm
        return gained_mm < HOLD_MM and gained_mm / HOLD_S * left_s < now_mm
