"""A workspace's trials, sorted into the cohorts that are never pooled."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

from endorsi.analysis.names import one_spelling
from endorsi.analysis.outcomes import Attempt, Cohort
from endorsi.analysis.ratings import review_notes
from endorsi.errors import Refusal
from endorsi.evidence.candidates import Freeze
from endorsi.evidence.ledger_checks import History
from endorsi.evidence.protocols import TrialProtocol, blinded_protocols
from endorsi.evidence.selection import select_trials
from endorsi.evidence.trials import KINDS_BY_WEIGHT, Kind, TrialEntry, trials_in
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rigs import TWIN

KIND_WORDS: dict[Kind, str] = {
    "physical": "Physical",
    "simulator": "Simulator",
    "twin": "Twin (simulated)",
    "replay": "Replay (open loop)",
}


@dataclass(frozen=True)
class Setting:
    """What the trials of one cohort have in common."""

    kind: Kind
    labeller: str  # who gave the first label; a correction moves no trial
    rig: str
    scene: str | None
    protocol: str | None
    imported: bool

    @property
    def source(self) -> str:
        judge = "the twin's judge" if self.kind == "twin" else "the rig's judge"
        labeller = judge if self.labeller == "judge" else "a person"
        return f"{KIND_WORDS[self.kind]}{', imported' * self.imported}, labelled by {labeller}"

    @property
    def place(self) -> str:
        named = {"protocol": self.protocol, "scene": self.scene, "rig": self.rig != TWIN and self.rig}
        return ", ".join(f"{key} {value}" for key, value in named.items() if value) or "no scene named"


@dataclass(frozen=True)
class TrialCohort(Cohort):
    setting: Setting
    trials: list[TrialEntry]  # one for each of `attempts`
    reference: str | None  # the arm that its protocol named before the first attempt

    @cached_property
    def trials_of(self) -> dict[str, list[TrialEntry]]:
        groups: dict[str, list[TrialEntry]] = {arm: [] for arm in self.arms}
        for attempt, trial in zip(self.attempts, self.trials, strict=True):
            groups[attempt.arm].append(trial)
        return groups

    def digest_of(self, arm: str) -> str | None:
        """The arm's candidate; None when a person drove."""
        return self.trials_of[arm][0].arming.digest


class Record:
    """One reading of the ledger, so that every figure rests on the same heads while trials go on."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        history = History.read(workspace.ledger)
        if problem := next(history.chain_problems(), None):
            raise Refusal(f"the ledger cannot be trusted: {problem}. Run `endorsi verify`.")
        self.events, self.heads = history.events, history.heads
        self.trials = select_trials(
            workspace, among=trials_in(workspace, self.events), counting=True, blinded=True, setup_checks=True
        )
        self.freezes = {event.subject: event.read(Freeze) for event in self.events if event.kind == "freeze"}
        self.protocols = {e.subject: e.read(TrialProtocol) for e in self.events if e.kind == "protocol"}
        self.blinded = blinded_protocols(workspace)

    @property
    def notes(self) -> list[str]:
        """Which trials and ratings are in no figure, and why."""
        checks = sum(trial.arming.conditions.setup_check for trial in self.trials)
        blinded = [
            f"Protocol {name} is blinded, so its trials are withheld until `endorsi protocol unblind {name}`."
            for name in self.blinded
        ]
        setup = [f"Set-up checks, which are in no denominator: {checks}."] * bool(checks)
        return setup + blinded + review_notes(self.events)

    @cached_property
    def names(self) -> dict[str, str]:
        """By digest, oldest first. Two merged workspaces may each have used a name."""
        uses = Counter(freeze.name for freeze in self.freezes.values())
        return {
            digest: freeze.name if uses[freeze.name] == 1 else f"{freeze.name}@{digest[:8]}"
            for digest, freeze in self.freezes.items()
        }

    def name_of(self, subject: str) -> str:
        """A candidate's name for its digest. Any other digest is cut short."""
        return self.names.get(subject, subject[:12] if re.fullmatch("[0-9a-f]{64}", subject) else subject)

    def parent_of(self, digest: str | None) -> str | None:
        return self.freezes[digest].parent if digest in self.freezes else None

    def arm_of(self, trial: TrialEntry) -> str:
        name = self.names.get(trial.arming.digest or "", trial.arming.candidate)
        condition = trial.arming.conditions.condition
        return name if condition in (None, trial.arming.candidate) else f"{name} ({condition})"

    @cached_property
    def cohorts(self) -> list[TrialCohort]:
        """Physical first, and otherwise oldest first."""
        counted = select_trials(self.workspace, among=self.trials, counting=True)
        labellers: defaultdict[tuple[Setting, str], Counter[str]] = defaultdict(Counter)
        for trial in counted:
            if trial.first_labeller:
                labellers[_setting(trial, ""), self.arm_of(trial)][trial.first_labeller] += 1

        def usual_labeller(trial: TrialEntry) -> str:
            counts = labellers[_setting(trial, ""), self.arm_of(trial)]
            return max(counts, key=counts.__getitem__, default="person")

        groups = defaultdict(list)
        for trial in counted:
            # An unlabelled attempt stays in the denominator of its arm's usual labeller.
            groups[_setting(trial, trial.first_labeller or usual_labeller(trial))].append(trial)
        cohorts = [self._cohort(setting, trials) for setting, trials in groups.items()]
        return sorted(cohorts, key=lambda cohort: KINDS_BY_WEIGHT.index(cohort.setting.kind))

    @property
    def by_weight(self) -> list[TrialCohort]:
        """Physical cohorts first, and otherwise the largest."""
        return sorted(
            self.cohorts, key=lambda cohort: (cohort.setting.kind != "physical", -len(cohort.trials))
        )

    def _cohort(self, setting: Setting, trials: list[TrialEntry]) -> TrialCohort:
        specimens = one_spelling([trial.arming.conditions.specimen or "" for trial in trials])
        attempts = [
            Attempt(
                self.arm_of(trial),
                trial.result,
                specimen or None,
                "" if trial.outcome == "S" else trial.cause,
                trial.corrected,
            )
            for trial, specimen in zip(trials, specimens, strict=True)
        ]
        age = {digest: position for position, digest in enumerate(self.freezes)}
        ages = {self.arm_of(trial): age.get(trial.arming.digest or "", -1) for trial in trials}
        arms = sorted(ages, key=lambda arm: (ages[arm], arm))
        protocol = self.protocols.get(setting.protocol or "")
        arm_by_condition = {trial.arming.conditions.condition: self.arm_of(trial) for trial in trials}
        reference = arm_by_condition.get(protocol.conditions[0].name) if protocol else None
        return TrialCohort(f"{setting.source}: {setting.place}", arms, attempts, setting, trials, reference)


def _setting(trial: TrialEntry, labeller: str) -> Setting:
    arming, conditions = trial.arming, trial.arming.conditions
    # Another target is another task, and so is another specimen unless the trial names it, to be compared
    # within it. Whether a person stood by shows in the count of assisted.
    left_out = ("operator=", "specimen=") if conditions.specimen else "operator="
    scene = " ".join(word for word in conditions.words if not word.startswith(left_out)) or None
    return Setting(arming.kind, labeller, arming.rig, scene, conditions.protocol, bool(arming.imported))
