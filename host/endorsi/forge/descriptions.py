"""Trials and candidates in a few words, for the model and for a round's summary."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np

from endorsi.evidence.authorisations import describe_preflight, latest_preflight
from endorsi.evidence.candidates import GRAPH, Candidate
from endorsi.evidence.lunges import LUNGE_UNITS, later_rises
from endorsi.evidence.outcomes import count_outcomes
from endorsi.evidence.recordings import Recording
from endorsi.evidence.rounds import describe_rate
from endorsi.evidence.tables import intervention_spans
from endorsi.evidence.trials import TrialEntry
from endorsi.evidence.video import RATE_HZ
from endorsi.runtime.graph import check_graph
from endorsi.sandbox.evidence_copy import spoken_robot
from endorsi.sandbox.layout import EVIDENCE, KEPT_SOURCE, RECIPE
from endorsi.sandbox.output import clip
from endorsi.sandbox.sandbox import Sandbox

FAILURES, SUCCESSES, TAKEOVERS = 8, 3, 3  # the most that are described
STALLED_UNITS = 0.5


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def section(title: str, lines: Iterable[str]) -> str:
    return f"## {title}\n" + ("\n".join(f"- {line}" for line in lines) or "None.")


def describe_outcomes(trials: Sequence[TrialEntry]) -> str:
    """Of trials of one kind: the rate with its interval, and how they ended."""
    counts = count_outcomes(trial.result for trial in trials)
    causes = Counter(trial.cause for trial in trials if trial.cause).most_common()
    facts = [str(counts), ", ".join(f"{cause} {count}" for cause, count in causes)]
    if known := [trial.contact for trial in trials if trial.contact is not None]:
        facts.append(f"contact in {sum(known)}")
    rate = describe_rate(counts.success, counts.n, trials[0].arming.kind)
    return f"{rate} ({'; '.join(filter(None, facts))})"


def describe_record(trials: Iterable[TrialEntry], digest: str | None) -> str:
    """A candidate's outcomes, counted apart for each kind, rig, scene and setting."""
    groups: dict[tuple[str, str], list[TrialEntry]] = {}
    for trial in trials:
        arming = trial.arming
        if arming.digest == digest:
            where = " ".join(filter(None, [arming.rig, arming.conditions.scene, arming.conditions.settings]))
            groups.setdefault((where, arming.kind), []).append(trial)
    described = (f"on {where}, {describe_outcomes(group)}" for (where, _), group in groups.items())
    return "; ".join(described) or "none"


def describe_comparison(child: Candidate, trials: Sequence[TrialEntry]) -> str:
    """A child against its parent, among `trials` that were all made in one place."""
    own, parents = (
        [trial for trial in trials if digest and trial.arming.digest == digest]
        for digest in (child.digest, child.manifest.parent)
    )
    text = f"{child.name}: {describe_outcomes(own)}."
    if not parents:
        return text
    new, old = (count_outcomes(trial.result for trial in group) for group in (own, parents))
    text += f" Its parent {parents[0].arming.candidate}: {describe_outcomes(parents)}."
    if new.success / new.n >= old.success / old.n:
        return text
    return f"{text} REGRESSION: it did worse{', though the intervals overlap' * (new.ci_high > old.ci_low)}."


def describe_trials(trials: Sequence[TrialEntry], folder: Path) -> Iterator[str]:
    """The last failures and successes, whose recordings lie in `folder`."""
    failures = [trial for trial in trials if trial.result != "S"][-FAILURES:]
    successes = [trial for trial in trials if trial.result == "S"][-SUCCESSES:]
    for trial in failures + successes:
        yield f"{trial_title(trial)}: {'; '.join(_facts(trial, Recording(folder / trial.id)))}."


def trial_title(trial: TrialEntry) -> str:
    outcome = "assisted" if trial.assisted else trial.outcome or "unlabelled"
    contact = {True: "contact", False: "no contact", None: ""}[trial.contact]
    facts = trial.arming.candidate, trial.arming.kind, outcome, trial.cause, contact
    return f"{trial.id} ({', '.join(filter(None, facts))})"


def _facts(trial: TrialEntry, recording: Recording) -> Iterator[str]:
    ticks, robot = recording.ticks, recording.robot
    yield f"{recording.motion_s:.1f} s, motion ended by {trial.stop}"
    ticks = ticks[ticks["time_s"] <= recording.motion_s]
    if not len(ticks):
        return
    executed = ticks["limited"].astype(float)
    reached = zip(robot.axes, ticks["position"][-1], strict=True)
    yield "ended at " + ", ".join(f"{axis.name} {value:.0f} {axis.unit}" for axis, value in reached)
    yield f"mean command of the last second {executed[-RATE_HZ:].mean(axis=0).round(1).tolist()}"
    if "insert" in robot.roles:
        insert, planned = robot.index("insert"), ticks[ticks["frame"] >= 0]
        stalled = np.mean(np.abs(executed[:, insert]) < STALLED_UNITS)
        peak = executed[:, insert].max()
        yield f"{robot.names[insert]} peaked at {peak:.1f} and was near zero for {stalled:.0%} of it"
        lunges_s = planned["time_s"][later_rises(planned["proposed"][:, insert]) >= LUNGE_UNITS]
        yield from (f"proposed a lunge at {time_s:.2f} s" for time_s in lunges_s[:1])
    if spans := intervention_spans(ticks):
        first = ", ".join(f"{start_s:.1f} to {end_s:.1f} s" for start_s, end_s in spans[:TAKEOVERS])
        yield f"a person drove for {trial.hands_s:.1f} s, from {first}{' ...' * (len(spans) > TAKEOVERS)}"
    for sensor in robot.sensors:
        if len(readings := recording.readings(sensor.name)):
            peak = np.linalg.norm(readings["value"], axis=1).max()
            yield f"{sensor.name} peaked at {peak:.3g} {sensor.unit}".strip()


def describe_parent(sandbox: Sandbox) -> str:
    parent, index = sandbox.parent, sandbox.index
    if parent is None:
        return section("Your parent", [])
    manifest = parent.manifest
    inputs = check_graph(parent.read(GRAPH), manifest.files).inputs
    spoken = spoken_robot(parent, index, sandbox.evidence)
    units = ", ".join(f"{axis.role} {axis.rate:g} {axis.unit}/s" for axis in spoken.axes)
    facts = [
        f"Made by the recipe {manifest.recipe}: {clip(as_json(manifest.details), 1200, ' ... ')}",
        f"Its graph takes {as_json(dict(inputs))}. Its chunk, and its child's, has for each unit: {units}.",
        f"Decoding {manifest.decoding}, profile {as_json(manifest.profile)}.",
        f"Limits, which its child keeps: {as_json(manifest.limits)}.",
        f"Pre-flight: {describe_preflight(latest_preflight(sandbox.workspace, parent))}.",
        f"Trials: {describe_record(index.trials, parent.digest)}.",
    ]
    if KEPT_SOURCE + RECIPE in manifest.files:
        folder = EVIDENCE / "candidates" / parent.digest / KEPT_SOURCE
        facts.append(f"Its source is in {folder}/. /scratch holds the last round's, which may be another.")
    own = [trial for trial in index.recorded if trial.arming.digest == parent.digest]
    trials = section("Its newest bad and good trials", describe_trials(own, sandbox.evidence / "trials"))
    return f"{section(f'Your parent, {parent.name}', facts)}\n\n{trials}"
