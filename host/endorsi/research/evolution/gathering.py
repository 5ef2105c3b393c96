"""From a lineage's trials to the `Evidence` that a recipe gets, for `evolve` and the research API alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from endorsi.errors import Refusal
from endorsi.evidence.candidates import Candidate, next_generation
from endorsi.evidence.datasets import Dataset
from endorsi.evidence.recordings import Recording
from endorsi.evidence.trials import Kind, TrialEntry, weightiest_kind
from endorsi.research.evolution.recipe import Evidence, Use
from endorsi.research.evolution.trial import Trial
from endorsi.robot.rigs import Platform
from endorsi_models.navigator.shipped import navigator_spec
from endorsi_models.policy import Policy
from endorsi_models.spec import PolicySpec


@dataclass(frozen=True)
class Gathered:
    evidence: Evidence
    left_out: list[Use]  # the parent's own trials that no recipe may use


def open_trials(
    entries: Sequence[TrialEntry],
    open_recording: Callable[[TrialEntry], Recording],
    kind: Kind | None = None,
    platform: Platform | None = None,
) -> list[Trial]:
    """The trials of one kind, all in the units of the last one's robot."""
    kind = kind or weightiest_kind(entries)
    trials = [Trial(open_recording(entry), entry.label) for entry in entries if entry.arming.kind == kind]
    trials = [trial for trial in trials if platform in (None, trial.recording.header.rig.platform)]
    if len({frozenset(trial.robot.roles) for trial in trials}) > 1:
        raise Refusal("these trials ran on robots with different axes. Choose among them with --scene.")
    return [replace(trial, units=trials[-1].robot) for trial in trials]


def gather(
    parent: Candidate | None,
    trials: Sequence[Trial],
    policy: Policy | None = None,
    spec: PolicySpec | None = None,
    sources: Sequence[Dataset] = (),
) -> Gathered:
    """Sort a lineage's trials, given oldest first, into evidence. With no parent, they are drives."""
    if parent:
        trials = [replace(trial, units=parent.manifest.robot_on(trial.robot)) for trial in trials]
    digest = parent.digest if parent else None
    own = [trial for trial in trials if trial.recording.header.arming.digest == digest]
    if not own:
        raise Refusal(
            f"candidate {parent.name} has no such trials to learn from. "
            f"Make some with `endorsi authorise {parent.name}` and `endorsi run {parent.name}`."
            if parent
            else "there is no such drive to learn from. Make one with `endorsi teleop`, and label it S."
        )
    left_out = [Use(trial.id, "unused", why, warning=True) for trial in own if (why := trial.ineligibility)]
    if len(left_out) == len(own):
        raise Refusal(
            f"none of the {len(own)} trials of {parent.name if parent else 'teleop'} can be learned from: in "
            f"{left_out[0].trial}, for one, {left_out[0].note}. Label the trials, or run more."
        )
    robot = own[-1].robot
    usable = [trial for trial in trials if not trial.ineligibility]
    by_candidates = [trial for trial in usable if not trial.by_hand]
    evidence = Evidence(
        spec=spec or (policy.spec if policy else navigator_spec(robot.roles, robot.rates.tolist())),
        generation=next_generation(parent),
        trials=[trial for trial in by_candidates if trial.recording.header.arming.digest == digest],
        earlier=[trial for trial in by_candidates if trial.recording.header.arming.digest != digest],
        drives=[trial for trial in usable if trial.by_hand],
        sources=sources,
        policy=policy,
        learned_from=parent.manifest.trials if parent else (),
    )
    return Gathered(evidence, left_out)
