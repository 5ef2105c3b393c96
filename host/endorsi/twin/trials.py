"""Closed-loop trials in virtual time, on the twin or a `gym` rig: judged, and recorded if asked."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from numbers import Real

import numpy as np
from msgspec.structs import replace

from endorsi.drivers.gym import Simulation, Step
from endorsi.errors import Refusal
from endorsi.evidence.authorisations import attempts_left, next_authorisation
from endorsi.evidence.candidates import Candidate, open_candidate
from endorsi.evidence.protocols import is_under_blinding
from endorsi.evidence.recordings import seal_interrupted, start_recording
from endorsi.evidence.trials import TELEOP, Label, label_trial
from endorsi.evidence.video import RATE_HZ
from endorsi.evidence.workspace import Workspace
from endorsi.progress import progress
from endorsi.robot.rigs import Rig
from endorsi.runtime.config import loop_config
from endorsi.runtime.interfaces import Pilot
from endorsi.runtime.planner import Provider
from endorsi.runtime.runner import Attempt, check_free_space
from endorsi.runtime.sensors import Sensors
from endorsi.runtime.virtual import VirtualSession
from endorsi.twin.policies import BUILT_INS, SCRIPTS, Contender, is_huge, manifest_of, pilot_maker
from endorsi.twin.results import TrialResult
from endorsi.twin.results import summarise as summarise
from endorsi.twin.seeds import Seeds
from endorsi.twin.simulators import Settings, Simulator, find_simulator
from endorsi.twin.workers import spread
from endorsi_core import LoopConfig, Reason

DISARMING_CAUSES = {Reason.TIME_LIMIT: "time", Reason.MOTION_NOT_SEEN: "stuck", Reason.SENSOR_LIMIT: "sensor"}


def run_trials(
    policy: Contender | str,
    scene: str | None,
    seeds: Seeds,
    settings: Settings | None = None,
    *,
    rig: Rig | None = None,
    workspace: Workspace | None = None,
    record: Workspace | None = None,
    jobs: int | None = None,
    time_limit_s: float | None = None,
    slew_limit: bool = True,
    provider: Provider | None = None,
) -> list[TrialResult]:
    """One result a seed, in order, and the same for any number of `jobs`. A name stands for a built-in.

    A `gym` rig runs its environment; any other lends the twin its scope. `workspace` holds the rig's file
    and a lab's own scenes. With `record`, each trial uses one authorised attempt, and is labelled by the
    judge and sealed. Without `slew_limit`, the scope is fed as the policy proposes, which no board allows.
    """
    if isinstance(policy, str):
        if policy not in BUILT_INS:
            raise Refusal(f"{policy} is not built in. Give a candidate, or one of {', '.join(BUILT_INS)}.")
        policy = BUILT_INS[policy]
    settings = ({"operator": "drives"} if policy == TELEOP else {}) | dict(settings or {})
    simulator = find_simulator(rig, scene, settings, workspace or record)
    if policy == TELEOP and simulator.kind == "twin" and settings["operator"] != "drives":
        raise Refusal("with `teleop`, the operator drives throughout. Leave out the setting `operator`.")
    manifest = manifest_of(policy, simulator.rig.robot)
    config = loop_config(simulator.rig, manifest, by_hand=policy == TELEOP)
    if not slew_limit and (record or config.smoothing_s or config.bias[0]):
        raise Refusal(
            "a trial without the slew limit cannot be recorded, smoothed or given an insertion bias."
        )
    if record:
        # Only a record that is kept apart from the lab's may hold the twin's trials under a lent scope.
        is_lent = not (simulator.rig.is_twin or simulator.rig.env)
        if is_lent and (workspace or record).root == record.root:
            raise Refusal(f"trials on the twin cannot be recorded as those of rig {simulator.rig.name}.")
        check_recordable(record, policy, simulator.rig, seeds.count)
        if seeds.stream == "evaluation":
            raise Refusal("evaluation seeds are never recorded, so that nothing can be trained on them.")
    ticks = round((time_limit_s or config.time_limit_s) * RATE_HZ)
    provider = provider or ("auto" if is_huge(policy) else "cpu")
    batch = _Batch(policy, simulator, config, record, ticks, slew_limit, provider)
    label = f"{manifest.name} on {scene or simulator.rig.name}"
    try:
        if is_huge(policy):
            return batch.run(progress(seeds.numbers(), label))
        return spread(batch.run, seeds.numbers(), jobs, label)
    except BaseException:
        if record:
            seal_interrupted(record)
        raise


def check_recordable(workspace: Workspace, policy: Contender, rig: Rig, count: int) -> None:
    check_free_space(workspace)
    if policy == TELEOP:
        return
    if not isinstance(policy, Candidate) or open_candidate(policy.folder) != policy:
        raise Refusal("only the trials of a frozen candidate, or of `teleop`, can be recorded.")
    next_authorisation(workspace, policy, rig)
    if (left := attempts_left(workspace, policy, rig)) < count:
        shown = "too few" if is_under_blinding(workspace, policy.digest) else left
        raise Refusal(
            f"candidate {policy.name} has {shown} authorised attempts left on rig {rig.name}, for {count} "
            "trials. Ask for fewer, or run `endorsi authorise` again."
        )


@dataclass(frozen=True)
class _Batch:
    """All that a worker process needs."""

    policy: Contender
    simulator: Simulator
    config: LoopConfig
    record: Workspace | None
    most_ticks: int
    slew_limit: bool
    provider: Provider

    def run(self, seeds: Iterable[int]) -> list[TrialResult]:
        simulation = self.simulator.open(pictures=self.policy not in SCRIPTS)
        with closing(simulation.env):
            make_pilot = pilot_maker(self.policy, simulation, self.provider)
            results = []
            for seed in seeds:
                first = simulation.reset(self.simulator.reset_seed(seed))
                results.append(self._attempt(simulation, first, make_pilot(), seed))
            return results

    def _attempt(self, simulation: Simulation, first: Step, pilot: Pilot | None, seed: int) -> TrialResult:
        rig = simulation.rig
        sensors = _sensors_of(rig, first)
        writer = None
        if self.record:
            check_free_space(self.record)
            candidate = self.policy if isinstance(self.policy, Candidate) else None
            conditions = self.simulator.conditions(seed)
            writer = start_recording(self.record, candidate, rig, self.simulator.kind, conditions)
        guarded = self.policy not in SCRIPTS
        attempt = Attempt(
            robot=rig.robot, config=self.config, pilot=pilot, seed=seed, writer=writer, guarded=guarded
        )
        session = VirtualSession(attempt, sensors)
        with session.armed():
            last, label = self._drive(simulation, first, session)
            duration_s = len(session.records) / RATE_HZ
            # Stop as an operator would, and record the last picture and the tick that obeys.
            session.loop.stop(Reason.EMERGENCY if label.outcome == "E" else Reason.OPERATOR)
            session.tick(last.pixels, last.readings)
            # The twin can also measure an attempt that was ended for it.
            given = last.info if rig.env else simulation.env.get_wrapper_attr("measures")()
            measures = {key: float(value) for key, value in given.items() if isinstance(value, Real)}
            if self.record and writer:
                contact = measures["least_clearance_mm"] <= 0 if "least_clearance_mm" in measures else None
                label_trial(self.record, writer.id, replace(label, contact=contact), "judge")
        records = session.all_records()
        hands_s = int(records["intervention"].sum()) / RATE_HZ
        if pilot is None and not hands_s:
            raise Refusal(
                f'{rig.env} gave no info["hands"], so nobody drove. Choose its operator with --set.'
            )
        return TrialResult(
            seed=seed,
            outcome=label.outcome,
            cause=label.cause,
            duration_s=duration_s,
            hands_s=hands_s,
            assisted=pilot is not None and hands_s > 0,
            measures=measures,
            trial_id=writer.id if writer else None,
            records=records,
        )

    def _drive(self, simulation: Simulation, step: Step, session: VirtualSession) -> tuple[Step, Label]:
        for _ in range(self.most_ticks):
            session.runner.controls.follow(step.hands, step.hint)
            output = session.tick(step.pixels, step.readings)
            if not self.slew_limit:
                fed = self.config.gain[0] * session.records[-1]["proposed"][0, 0]
                most = self.config.max_command[0]
                output[simulation.rig.robot.index("insert")] = np.clip(fed, -most, most)
            step = simulation.step(output)
            if step.verdict:
                return step, step.verdict
            if not session.loop.armed:
                cause = DISARMING_CAUSES.get(session.loop.snapshot().reason, "fault")
                return step, Label(outcome="F", by="judge", cause=cause)
        return step, Label(outcome="F", by="judge", cause="time")


def _sensors_of(rig: Rig, first: Step) -> Sensors:
    """A `gym` rig's environment must give all of its sensors. The twin has only some that a lab's rig may."""
    missing = [name for name in rig.sensors if name not in first.readings]
    if missing and rig.env:
        raise Refusal(f'the rig has a sensor {missing[0]}, and `reset` gave none in info["sensors"].')
    return Sensors({name: channel for name, channel in rig.sensors.items() if name not in missing})
