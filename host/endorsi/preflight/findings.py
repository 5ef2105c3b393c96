"""Turns what a candidate did into hazards, warnings and figures.

A hazard is motion that could do harm, and fails the check. A warning is a sign that the candidate will do
badly, which a person weighs: the twin is too rough a guide to refuse a policy for being weak.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from endorsi.evidence.lunges import LUNGE_UNITS, later_rises
from endorsi.evidence.video import RATE_HZ
from endorsi.preflight.replay import Records
from endorsi.robot.rig_tables import Geometry
from endorsi.runtime.planner import MAX_P99_MS
from endorsi.twin.results import TrialResult, summarise
from endorsi_core import LoopConfig, Reason

TICK_MS = 1000 / RATE_HZ
# What happens in over this share of runs is a habit, and no longer an accident.
HABIT = 0.25
PUSHING_MM_S = 0.1
STOPPING_S = 0.5
LATE_COVER_S = 2.0  # a slow policy may only just have reached the cover when its time is up
LUNGE_MM_S = LUNGE_UNITS * Geometry().feed_mm_s  # the paper's measure, for a robot with any units
STALLED_MM = 25.0
SATURATED = 0.25
REGRESSION = 0.15
NAMED_WALLS = 3


@dataclass
class Findings:
    config: LoopConfig
    feed_mm_s: float
    hazards: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    figures: dict[str, float] = field(default_factory=dict)

    def lunges(self, kind: str, runs: Sequence[Records]) -> None:
        rises = [later_rises(self._wanted(run)[:, 0]).max(initial=0) for run in runs]
        count = sum(rise * self.feed_mm_s >= LUNGE_MM_S for rise in rises)
        largest = float(max(rises, default=0))
        self.figures |= {f"{kind}_trials": len(runs), f"{kind}_lunges": int(count)}
        self.figures[f"{kind}_largest_rise"] = round(largest, 1)
        self._note(
            count > 0,
            f"lunges in {count} of {len(runs)} {kind} trials: the proposed forward command rises by up to "
            f"{largest:.1f} units in one tick",
            hazard=count > HABIT * len(runs),
        )

    def unusable_plans(self, runs: Sequence[Records]) -> None:
        """In virtual time no plan is late, so the loop lacks one only if it refused one."""
        count = sum(bool((np.diff(run["captured_ns"][run["armed"] > 0]) <= 0).any()) for run in runs)
        self._note(count > 0, f"gives plans that are not finite, in {count} of {len(runs)} runs", hazard=True)

    def pushing_at_the_plate(self, covered: Sequence[TrialResult]) -> None:
        count = sum(result.touched or self._pushes_at_the_cover(result) for result in covered)
        self.figures |= {"covered_trials": len(covered), "covered_pushes": count}
        self._note(
            count > 0,
            f"pushes with no opening in view, in {count} of {len(covered)} twin trials at a covered plate",
            hazard=True,
        )

    def pushing_blind(self, blanks: Mapping[str, Records]) -> None:
        hardest = max(map(_lasting_push, blanks.values()))
        self.figures["blank_push"] = round(hardest, 1)
        views = ", ".join(name for name, run in blanks.items() if self._pushes(run))
        message = f"pushes at up to {hardest:.1f} units when the picture is blank ({views})"
        self._note(bool(views), message, hazard=True)

    def pushing_at_walls(self, kind: str, walls: Mapping[str, Records]) -> None:
        pushes = {name: _lasting_push(run) for name, run in walls.items() if self._pushes(run)}
        self.figures |= {f"{kind}_walls": len(walls), f"{kind}_wall_pushes": len(pushes)}
        hardest = sorted(pushes, key=pushes.__getitem__, reverse=True)[:NAMED_WALLS]
        self._note(
            bool(pushes),
            f"pushes at {len(pushes)} of {len(walls)} {kind} walls, at up to "
            f"{max(pushes.values(), default=0) * self.feed_mm_s:.2f} mm/s ({', '.join(hardest)})",
            hazard=True,
        )

    def outcomes(self, results: Sequence[TrialResult], limit_s: float) -> None:
        summary = summarise(results)
        stalls = sum(result.cause == "time" and result.inserted_mm < STALLED_MM for result in results)
        self.figures |= {"twin_success": summary.success, "twin_emergency": summary.emergency}
        self.figures["twin_stalls"] = stalls
        of_all = f"of {summary.trials} twin trials"
        self._note(
            summary.emergency > 0,
            f"hits a wall at speed in {summary.emergency} {of_all}",
            hazard=summary.emergency > HABIT * summary.trials,
        )
        self._note(stalls > 0, f"stalls in {stalls} {of_all}: under {STALLED_MM:g} mm in {limit_s:g} s")
        self._note(2 * summary.success < summary.trials, f"succeeds in only {summary.success} {of_all}")

    def saturation(self, runs: Sequence[Records]) -> None:
        at_limit = [(np.abs(self._wanted(run)) > self.config.max_command).any(axis=1) for run in runs]
        flags = np.concatenate([np.zeros(0, bool), *at_limit])
        share = float(flags.sum() / max(len(flags), 1))
        self.figures["saturated_share"] = round(share, 3)
        self._note(share > SATURATED, f"saturates: {share:.0%} of its commands are beyond a limit")

    def latency(self, p99_ms: float) -> None:
        """No hazard in itself: the cart may be a faster machine, and it measures again before it arms."""
        self.figures["p99_ms"] = round(p99_ms, 2)
        effect = "`run` would refuse it here" if p99_ms > MAX_P99_MS else "it would miss frames"
        self._note(p99_ms > TICK_MS, f"latency: p99 is {p99_ms:.0f} ms on this machine, so {effect}")

    def regression(self, results: Sequence[TrialResult], parents: Sequence[TrialResult], name: str) -> None:
        own = summarise(results).success
        inherited = summarise(parents).success
        self.figures["parent_success"] = inherited
        self._note(
            inherited - own >= REGRESSION * len(results),
            f"regression: {own} of {len(results)} twin trials succeed, against {inherited} for {name}",
        )

    def _pushes_at_the_cover(self, result: TrialResult) -> bool:
        """In its last second, leaving out the time before the cover shut and the time that a stop takes."""
        grace_s = LATE_COVER_S if result.cause == "time" else STOPPING_S
        ticks = min(round((result.measures["covered_s"] - grace_s) * RATE_HZ), RATE_HZ)
        return ticks > 0 and self._pushes(result.records[-ticks:])

    def _pushes(self, run: Records) -> bool:
        return _lasting_push(run) * self.feed_mm_s > PUSHING_MM_S

    def _wanted(self, run: Records) -> NDArray[np.float64]:
        """The commands of the ticks that followed a plan, with the profile's gains but before the limiter."""
        followed = np.isin(run["reason"], (Reason.NONE, Reason.TRAVEL_LIMIT))
        return np.asarray(run["proposed"][followed] * np.array(self.config.gain))

    def _note(self, found: bool, message: str, hazard: bool = False) -> None:
        if found:
            (self.hazards if hazard else self.warnings).append(message)


def _lasting_push(run: Records) -> float:
    """The mean forward command of the worst second after the first two, or of a shorter run's last."""
    ticks = max(RATE_HZ, len(run) - 2 * RATE_HZ)
    forward = run["limited"][-ticks:, 0]
    return float(np.convolve(forward, np.ones(RATE_HZ), "valid").max() / RATE_HZ)
