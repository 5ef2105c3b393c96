"""The files by which evidence enters the sandbox and a policy leaves it."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from endorsi.evidence.candidates import Profile, Scale
from endorsi.evidence.trials import TrialEntry
from endorsi.robot.rig_tables import Settings
from endorsi.robot.robot import Robot

# As seen from inside.
EVIDENCE = Path("/evidence")
SCRATCH = Path("/scratch")
TRIES = Path("/tries")

INDEX = "index.json"  # in EVIDENCE, and in each folder of TRIES
RECIPE, SUBMISSION = "recipe.py", "submission"  # in SCRATCH
WORK = "work"  # in SCRATCH, for files that are neither source nor submission
PROPOSAL = "settings.json"  # in SUBMISSION

FORGED = "forge"  # a manifest's recipe
# In a forged candidate. Beneath this folder, no loader outside the sandbox finds its weights or code.
KEPT_SOURCE, KEPT_WEIGHTS = "forge/source/", "forge/weights/"
KEPT_DIFF, KEPT_TRANSCRIPT = "forge/changes.diff", "forge/transcript.json"


class Index(msgspec.Struct, frozen=True, kw_only=True):
    """What the copy of the evidence holds. It stands in for the ledger, which stays outside."""

    parent: str | None  # the digest of the candidate to start from
    robot: Robot  # the rig's
    candidates: dict[str, str]  # digest to name, oldest first
    datasets: dict[str, str]  # name to digest
    trials: list[TrialEntry]
    # Ids of trials whose outcomes count, but whose files are left out: test episodes, and unusable ones.
    held_out: frozenset[str]

    @property
    def recorded(self) -> list[TrialEntry]:
        """The trials whose files are in the copy."""
        return [trial for trial in self.trials if trial.id not in self.held_out]


class Proposal(Settings, frozen=True, kw_only=True):
    """All that a submission may say about itself. Its robot, limits and scores are not among it."""

    instruction: Annotated[str, Meta(max_length=1000)] = ""
    decoding: Literal["newest", "ensemble"] = "newest"
    ensemble_k: Annotated[float, Meta(ge=-5, le=5)] = 0.0
    profile: Profile = Profile()
    scales: tuple[Scale, ...] = (1.0, 1.0, 1.0)
    parent: str | None = None  # a digest; by default, that of the candidate that the round started from
