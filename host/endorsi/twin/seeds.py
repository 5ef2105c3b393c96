"""Random streams that cannot meet: no trial used for evaluation is ever trained or tuned on."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from endorsi.errors import Refusal
from endorsi.evidence.workspace import Workspace

Stream = Literal["evaluation", "training", "tuning", "source", "preflight"]

MAX_SEED = 2**32 - 1
MAX_TRIALS = 100_000


@dataclass(frozen=True)
class Seeds:
    """Trials `first` to `first + count - 1` of one seed of one stream. Equal seeds give paired trials."""

    stream: Stream
    seed: int
    count: int
    first: int = 0

    def __post_init__(self) -> None:
        if not 0 <= self.seed <= MAX_SEED:
            raise Refusal(f"a seed is a whole number from 0 to {MAX_SEED}.")
        if self.count < 1 or self.first < 0 or self.first + self.count > MAX_TRIALS:
            raise Refusal(f"a seed gives from 1 to {MAX_TRIALS} trials.")

    def numbers(self) -> range:
        """One number a trial. Its digits are the stream, the seed and the trial, so no two are the same."""
        start = _whole_stream(self.stream).start + self.seed * MAX_TRIALS + self.first
        return range(start, start + self.count)


def unused_training_seeds(workspace: Workspace, seed: int, count: int) -> Seeds:
    """The trials of `seed` that follow those which the workspace has recorded or claimed."""
    numbers = Seeds("training", seed, MAX_TRIALS).numbers()
    taken = workspace.ledger.counts("arming", "conditions.seed") + workspace.ledger.counts("seeds", "last")
    recorded = (int(number) for number in taken if number)
    last = max((number for number in recorded if number in numbers), default=numbers.start - 1)
    return Seeds("training", seed, count, first=last + 1 - numbers.start)


def claim_training_seeds(workspace: Workspace, seed: int, count: int) -> Seeds:
    """Unused seeds that no other command will take, even one that runs at the same time."""
    with workspace.ledger.transaction():
        seeds = unused_training_seeds(workspace, seed, count)
        numbers = seeds.numbers()
        workspace.ledger.append("seeds", seeds.stream, {"first": numbers[0], "last": numbers[-1]})
    return seeds


def short_seed(number: int) -> int:
    """A trial's number in 32 bits, which is all that many environments take.

    Evaluation has the lower half to itself. The other streams share the upper half, and there they do meet.
    """
    is_evaluation = number < _whole_stream("evaluation").stop
    return number % 2**31 + (0 if is_evaluation else 2**31)


def as_training_number(seed: int) -> int:
    """The trial's number for a schedule's seed. One that is in the training stream stays as it is."""
    if seed in _whole_stream("training"):
        return seed
    return Seeds("training", seed % (MAX_SEED + 1), 1).numbers()[0]


def _whole_stream(stream: Stream) -> range:
    size = (MAX_SEED + 1) * MAX_TRIALS
    start = get_args(Stream).index(stream) * size
    return range(start, start + size)


def generators(number: int, count: int) -> list[np.random.Generator]:
    """Independent generators for the parts of one trial."""
    # The extra word keeps them apart from a policy's noise, which is seeded by the number alone.
    return np.random.default_rng([number, 0x7817]).spawn(count)
