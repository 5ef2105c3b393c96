"""What a round has spent, kept on disk so that a resumed round counts on."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import msgspec

from endorsi.errors import Refusal
from endorsi.evidence.files import read_json, to_json, write_whole
from endorsi.sandbox.allowance import Budget

RESUME = "Nothing is lost: `endorsi forge --resume` goes on from here."

Trials = Literal["try_trials", "more_trials"]


class Spent(msgspec.Struct):
    steps: int = 0
    tokens: int = 0
    seconds: float = 0.0
    tries: int = 0
    try_trials: int = 0
    more_trials: int = 0


class Meter:
    """Counts what a round spends, and refuses what its budget does not cover."""

    def __init__(self, path: Path, budget: Budget, clock_s: Callable[[], float]) -> None:
        self._path, self.budget, self._clock_s = path, budget, clock_s
        self.spent = read_json(path, Spent) if path.exists() else Spent()
        self._began_s = clock_s() - self.spent.seconds

    @property
    def left_s(self) -> float:
        return 60 * self.budget.minutes - (self._clock_s() - self._began_s)

    def charge(self, steps: int = 0, tokens: int = 0) -> None:
        self.spent.steps += steps
        self.spent.tokens += tokens
        self.spent.seconds = self._clock_s() - self._began_s
        write_whole(self._path, to_json(self.spent))

    def trials_left(self, part: Trials) -> int:
        return max(int(getattr(self.budget, part) - getattr(self.spent, part)), 0)

    def require_trials(self, part: Trials, count: int) -> None:
        if count > (left := self.trials_left(part)):
            raise Refusal(f"the round's budget has {left} such trials left, and you asked for {count}.")

    def charge_trials(self, part: Trials, count: int) -> None:
        setattr(self.spent, part, getattr(self.spent, part) + count)
        self.charge()

    def command_s(self, limit_s: float) -> float:
        """How long a command with this limit may take."""
        if (left_s := self.left_s) <= 0:
            raise Refusal("the round's time is used up.")
        return min(limit_s, left_s)

    def check(self) -> None:
        """Refuse once any part of the budget is gone."""
        left = {
            "steps": self.budget.steps - self.spent.steps,
            "tokens": self.budget.tokens - self.spent.tokens,
            "minutes": self.left_s,
        }
        for part, amount in left.items():
            if amount <= 0:
                raise self.exhausted(part)

    def exhausted(self, part: str) -> Refusal:
        return Refusal(
            f"the round has used its budget of {getattr(self.budget, part):,.10g} {part}. "
            f"{RESUME} Give it a larger --{part}."
        )

    def __str__(self) -> str:
        return (
            f"step {self.spent.steps}/{self.budget.steps}, {self.spent.tokens:,}/{self.budget.tokens:,} "
            f"tokens, {self.spent.seconds / 60:.1f}/{self.budget.minutes:g} minutes"
        )
