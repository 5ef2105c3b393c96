"""The pre-flight check: what a candidate does at walls, on recorded frames and on the twin, on one robot."""

import dataclasses
import math
from collections.abc import Iterable
from itertools import islice

from msgspec.structs import replace

from endorsi.errors import Refusal
from endorsi.evidence.authorisations import Preflight
from endorsi.evidence.candidates import Candidate, Manifest, frozen_names, load_candidate, lost_candidates
from endorsi.evidence.video import RATE_HZ
from endorsi.evidence.workspace import Workspace
from endorsi.preflight.encounters import Encounter, blank_walls, cropped_walls, painted_walls
from endorsi.preflight.findings import TICK_MS, Findings
from endorsi.preflight.footage import demonstration_clips, trial_clips
from endorsi.preflight.replay import Records, replay
from endorsi.robot.rigs import Rig, load_rig, rig_names
from endorsi.runtime.config import for_rig, loop_config
from endorsi.runtime.planner import MAX_P99_MS, Planner, Provider
from endorsi.twin.catalogue import find_scene
from endorsi.twin.results import TrialResult
from endorsi.twin.seeds import Seeds
from endorsi.twin.simulators import find_simulator
from endorsi.twin.trials import run_trials
from endorsi_core import SLOTS, LoopConfig

TRIALS, LEAST_TRIALS = 20, 10
TIME_LIMIT_S = 25.0
REPLAYED_TRIALS, REPLAYED_FRAMES = 6, 15 * RATE_HZ
DEMONSTRATIONS = 3
COVERED = "plate-covered"


def check(
    workspace: Workspace,
    candidate: Candidate,
    scene: str = "plate",
    trials: int = TRIALS,
    jobs: int | None = None,
    rig: Rig | None = None,
    provider: Provider = "auto",
) -> Preflight:
    """The hazards, warnings and figures of a candidate on one rig's robot.

    It records nothing, and the candidate need not be frozen in `workspace` yet. With fewer than
    `LEAST_TRIALS`, a pass counts for no robot.
    """
    if scene == COVERED:
        raise Refusal(f"{COVERED} is part of every check. Choose a scene that has a way through.")
    find_scene(scene, workspace)  # The result names it even where the twin cannot be run.
    rig = rig or usual_rig(workspace, candidate.manifest)
    robot = rig.robot
    config = loop_config(rig, candidate.manifest)
    planner = Planner.load(candidate, provider, threads=0)
    pilot = for_rig(planner, candidate.manifest, robot)
    p99_ms = _p99_ms(planner)
    twin = _Twin(workspace, rig, p99_ms, jobs)
    findings = Findings(config, rig.geometry.feed_mm_s)

    def meet(encounters: Iterable[Encounter]) -> dict[str, Records]:
        return {each.name: replay(pilot, robot, _settled(config), each.moments()) for each in encounters}

    if misfit := twin.misfit():
        findings.warnings.append(f"was not run on the twin, which cannot simulate rig {rig.name}: {misfit}")
    results = [] if misfit else twin.run(candidate, scene, trials)
    covered = [] if misfit else twin.run(candidate, COVERED, (trials + 1) // 2)
    clips = trial_clips(workspace, rig, REPLAYED_TRIALS)
    replays = [replay(pilot, robot, config, islice(clip.moments(), REPLAYED_FRAMES)) for clip in clips]
    blanks = meet(blank_walls())
    painted = meet(painted_walls(robot))
    cropped = meet(cropped_walls([*clips, *demonstration_clips(workspace, robot, DEMONSTRATIONS)]))
    on_twin = [result.records for result in results]
    at_walls = [
        *(result.records for result in covered),
        *blanks.values(),
        *painted.values(),
        *cropped.values(),
    ]

    findings.lunges("twin", on_twin)
    findings.lunges("replayed", replays)
    findings.unusable_plans([*on_twin, *replays, *at_walls])
    findings.pushing_at_the_plate(covered)
    findings.pushing_blind(blanks)
    findings.pushing_at_walls("painted", painted)
    findings.pushing_at_walls("recorded", cropped)
    findings.outcomes(results, TIME_LIMIT_S)
    findings.saturation([*on_twin, *replays])
    findings.latency(p99_ms)
    try:
        parent = _parent(workspace, candidate.manifest) if results else None
        if parent:
            findings.regression(results, twin.run(parent, scene, trials), parent.name)
    except Refusal as refusal:
        # The comparison can only warn, so a parent that cannot run must not keep its child from a pass.
        findings.warnings.append(f"was not compared with its parent: {refusal}")
    return Preflight(
        hazards=tuple(findings.hazards),
        warnings=tuple(findings.warnings),
        figures=findings.figures,
        robot=robot if trials >= LEAST_TRIALS else None,
        scene=scene,
        trials=len(results),
    )


def usual_rig(workspace: Workspace, manifest: Manifest) -> Rig:
    """Of the rigs with the candidate's axes, a physical one comes first, and then one that it learned on."""
    rigs = [load_rig(workspace, name) for name in rig_names(workspace)]
    fitting = [rig for rig in rigs if set(rig.robot.roles) == set(manifest.roles)]
    if not fitting:
        raise Refusal(
            f"no rig here has the axes of candidate {manifest.name} ({', '.join(manifest.roles)}), and a "
            "check is for one robot. Write its rig file with `endorsi rig new`."
        )
    return max(fitting, key=lambda rig: (rig.is_physical, rig.robot == manifest.robot, rig.is_twin))


class _Twin:
    """The twin with the rig's scope, and as late as the candidate's inference makes it."""

    def __init__(self, workspace: Workspace, rig: Rig, p99_ms: float, jobs: int | None) -> None:
        self._workspace, self._jobs = workspace, jobs
        # A `gym` rig only lends its scope too: its own trials need an authorisation, or seeds of their own.
        self._rig = replace(rig, env=None, options={})
        # Virtual time already allows a tick for inference.
        late_ms = TICK_MS * (math.ceil(min(p99_ms, MAX_P99_MS) / TICK_MS) - 1)
        self._settings = {"delay_ms": max(rig.geometry.delay_ms, TICK_MS) + late_ms}

    def misfit(self) -> str:
        """Why this scope is outside the twin's ranges, if it is."""
        try:
            find_simulator(self._rig, COVERED, self._settings, self._workspace)
        except Refusal as refusal:
            return str(refusal)
        return ""

    def run(self, candidate: Candidate, scene: str, count: int) -> list[TrialResult]:
        return run_trials(
            candidate,
            scene,
            Seeds("preflight", 0, count),
            self._settings,
            rig=self._rig,
            workspace=self._workspace,
            jobs=self._jobs,
            time_limit_s=TIME_LIMIT_S,
        )


def _p99_ms(planner: Planner) -> float:
    """A hazard stays on record, so a moment of load on this machine must not cause one."""
    first = planner.warm_p99_ms()
    return first if first <= TICK_MS else min(first, planner.warm_p99_ms())


def _settled(config: LoopConfig) -> LoopConfig:
    """Without what delays or ends a push, so that a short view shows the push that a long one would reach."""
    free = LoopConfig()
    return dataclasses.replace(
        config,
        smoothing_s=0.0,
        rise=free.rise,
        travel_limit=(math.inf,) * SLOTS,
        time_limit_s=free.time_limit_s,
    )


def _parent(workspace: Workspace, manifest: Manifest) -> Candidate | None:
    """The parent, if it is here and has the same axes."""
    present = frozen_names(workspace).keys() - lost_candidates(workspace)
    if manifest.parent is None or manifest.parent not in present:
        return None
    parent = load_candidate(workspace, manifest.parent)
    return parent if set(parent.manifest.roles) == set(manifest.roles) else None
