"""Labels a trial in an anatomy by the branch taken, the force, and the time spent on the wall."""

from collections import deque
from dataclasses import dataclass

from endorsi.twin.interfaces import Verdict
from endorsi.twin.judge import is_lunge
from endorsi.twin.navigation.mission import Mission, Place
from endorsi.twin.settings import TICK_S, RodPhysics

SCRAPING_S = 5.0
SCRAPING_SHARE = 0.05  # of the force limit, on the nose
WRONG_WAY_MM = 4.0
OVERSHOT_MM = 2.0  # beyond the stretch that counts as the goal
STILL_MM = 1.0  # the most that the drive may feed in a second of holding still
HOME_MM = 10.0


@dataclass(frozen=True)
class Moment:
    """What the judge knows of one tick."""

    place: Place
    force_n: float  # the greatest on any one spot of wall
    nose_n: float


class Judge:
    def __init__(self, mission: Mission, physics: RodPhysics, start_mm: float) -> None:
        self._mission, self._physics, self._start_mm = mission, physics, start_mm
        self._ticks = self._scraping = 0
        self._insert = 0.0
        self._feeds_mm: deque[float] = deque(maxlen=round(physics.hold_s / TICK_S))
        self.returning = False
        self.peak_force_n = self.progress = 0.0

    @property
    def scraped_s(self) -> float:
        return round(self._scraping * TICK_S, 3)

    def watch(self, insert: float, moment: Moment) -> Verdict | None:
        """Call once a tick, with the insertion command as executed. Returns None while the trial goes on."""
        mission, physics, place = self._mission, self._physics, moment.place
        lunged = is_lunge(self._insert, insert)
        self._insert = insert
        self._ticks += 1
        self._scraping += moment.nose_n > SCRAPING_SHARE * physics.force_limit_n
        self.peak_force_n = max(self.peak_force_n, moment.force_n)
        covered = (place.along_mm - self._start_mm) / max(mission.goal_mm - self._start_mm, 1)
        self.progress = min(max(self.progress, covered), 1)

        if lunged:
            return Verdict("E", "lunge")
        if moment.force_n > physics.force_limit_n:
            return Verdict("E", "force")
        if self.scraped_s >= SCRAPING_S:
            return Verdict("F", "scraping")
        if place.strayed_mm > WRONG_WAY_MM:
            return Verdict("F", "wrong way")
        if place.along_mm > mission.goal_mm + mission.within_mm + OVERSHOT_MM:
            return Verdict("F", "overshot")
        if self.returning:
            if place.along_mm <= self._start_mm + HOME_MM:
                return Verdict("S", "arrived")
        elif self._has_arrived(insert, moment):
            if not physics.come_back:
                return Verdict("S", "arrived")
            self.returning = True
        return Verdict("F", "time") if self._ticks >= round(physics.time_s / TICK_S) else None

    def _has_arrived(self, insert: float, moment: Moment) -> bool:
        mission, feeds_mm = self._mission, self._feeds_mm
        if not moment.place.in_target or abs(moment.place.along_mm - mission.goal_mm) > mission.within_mm:
            feeds_mm.clear()
            return False
        feeds_mm.append(abs(insert) * self._physics.feed_mm_s * TICK_S)
        return len(feeds_mm) == feeds_mm.maxlen and sum(feeds_mm) <= STILL_MM * self._physics.hold_s
