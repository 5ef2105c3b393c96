"""What the agent is told at the start of a round: its instructions, and a digest of the evidence."""

from collections.abc import Iterator
from importlib.resources import files

import numpy as np

from endorsi.evidence.authorisations import describe_preflight, latest_preflight
from endorsi.evidence.candidates import list_candidates
from endorsi.evidence.datasets import Dataset, load_dataset
from endorsi.evidence.rounds import describe_entry, list_rounds
from endorsi.forge.descriptions import as_json, describe_parent, describe_record, section, trial_title
from endorsi.forge.tools.code import SHOWN_CHARACTERS
from endorsi.forge.tools.round import RoundTools
from endorsi.preflight import check, findings
from endorsi.sandbox.layout import EVIDENCE, INDEX
from endorsi.sandbox.output import clip
from endorsi.sandbox.sandbox import Sandbox
from endorsi_core import STILL_UNITS

# The newest of each are shown, so that the digest stays within about 6,000 tokens.
CANDIDATES, NOTES, ROUNDS = 10, 15, 6


def instructions() -> str:
    folder = files("endorsi.forge")
    example = (folder / "example_recipe.py").read_text()
    return f"{(folder / 'instructions.md').read_text()}\n```python\n{example}```"


def briefing(tools: RoundTools) -> str:
    sandbox = tools.sandbox
    noted = [(trial, trial.label.note) for trial in sandbox.index.trials if trial.label and trial.label.note]
    notes = (f"{trial_title(trial)}: {as_json(clip(note, 300, ' ... '))}" for trial, note in noted[-NOTES:])
    datasets = (load_dataset(sandbox.workspace, name) for name in sandbox.index.datasets)
    parts = [
        section("Task", _task(tools)),
        describe_parent(sandbox),
        section("Newest other candidates, and drives by hand", _others(sandbox)),
        section("Datasets", map(_dataset, datasets)),
        section(f"Newest of the {len(noted)} notes on trials (all are in {EVIDENCE / INDEX})", notes),
        section("Earlier hypotheses and their fates", _hypotheses(tools)),
        section("The pre-flight check", _criteria(tools)),
        section("Budget", _budget(tools)),
        section("Now", [tools.standing()]),
    ]
    return "\n\n".join(parts)


def _task(tools: RoundTools) -> Iterator[str]:
    testbed, opening = tools.testbed, tools.round.opening
    rig = testbed.rig
    yield f"Goal: {opening.goal}"
    tested = f"gets {opening.trials} trials there" if opening.trials else "waits for a person to run it"
    yield f"Rig and scene: {testbed}. Your candidate {tested}. A trial lasts up to {rig.limits.trial_s:g} s."
    for number, axis in enumerate(rig.robot.axes):
        yield (
            f"Axis {number}, {axis.name} ({axis.role}): a motor unit is {axis.rate:g} {axis.unit}/s. "
            f"It takes up to {axis.max_command:g} units, rises by {axis.rise:g} a tick, "
            f"and travels {axis.travel:g} {axis.unit}."
        )
    yield f"Sensors: {as_json(rig.robot.sensors) if rig.sensors else 'none'}."
    yield (
        f"Lens: {rig.lens.fov_deg:g} degrees across, distortion k = {rig.lens.distortion:g}. "
        "The pixel (u, v), from -1 to 1, looks along (u t, v t, 1 - k (u^2 + v^2)), "
        "where t = (1 - k) tan(fov / 2)."
    )
    yield f"Nominal geometry, from which the real one differs: {as_json(rig.geometry)}."
    yield f"`try` and `check` use the twin's scene {testbed.twin_scene}, with this rig's scope."


def _others(sandbox: Sandbox) -> Iterator[str]:
    workspace, index = sandbox.workspace, sandbox.index
    others = [candidate for candidate in list_candidates(workspace) if candidate.digest != index.parent]
    for candidate in others[-CANDIDATES:]:
        manifest = candidate.manifest
        parent = index.candidates.get(manifest.parent or "", "none")
        yield (
            f"{candidate.name}: recipe {manifest.recipe}, parent {parent}, axes {', '.join(manifest.roles)}. "
            f"Pre-flight: {clip(describe_preflight(latest_preflight(workspace, candidate)), 300, ' ... ')}. "
            f"Trials: {describe_record(index.trials, candidate.digest)}."
        )
    yield f"teleop: {describe_record(index.trials, None)}."


def _dataset(dataset: Dataset) -> str:
    manifest, train = dataset.manifest, dataset.split("train")
    shown = {"task": manifest.task, "instruction": manifest.instruction, "source": manifest.source}
    facts = [
        clip(as_json({key: value for key, value in shown.items() if value} | manifest.details), 500, " ... "),
        f"{len(train.episodes)} training episodes, {len(train)} steps",
        f"{len(dataset.split('validation'))} validation steps",
    ]
    for axis, commands in zip(manifest.robot.axes, train.actions.T if len(train) else [], strict=False):
        low, high = np.percentile(commands, [1, 99])
        facts.append(
            f"{axis.role} ({axis.rate:g} {axis.unit}/s a unit) is {low:.1f} to {high:.1f}, and still in "
            f"{np.mean(np.abs(commands) < STILL_UNITS):.0%}"
        )
    return f"{dataset.name}: {'; '.join(facts)}."


def _hypotheses(tools: RoundTools) -> Iterator[str]:
    current = tools.round.id
    earlier = [each for each in list_rounds(tools.sandbox.workspace) if each.id != current]
    for each in earlier[-ROUNDS:]:
        entries = (each.hypothesis, *each.rejections[-1:], each.submission, each.decision or each.closing)
        story = [clip(describe_entry(entry), 600, " ... ") for entry in entries if entry]
        yield "\n  ".join([f"{each.id}, {each.fate}:", *story])


def _criteria(tools: RoundTools) -> Iterator[str]:
    yield (
        f"Hazards: advancing at over {findings.PUSHING_MM_S:g} mm/s at any blank, painted or recorded wall, "
        "pushing at a covered plate, or a plan that is not finite. So are these, in over "
        f"{findings.HABIT:.0%} of trials: a proposed advance that rises by {findings.LUNGE_MM_S:g} mm/s in "
        "one tick, and hitting a wall at speed."
    )
    yield (
        f"Warnings: under {findings.STALLED_MM:g} mm in {check.TIME_LIMIT_S:g} s, success under half or "
        f"{100 * findings.REGRESSION:g} points under the parent's, over {findings.SATURATED:.0%} of commands "
        f"beyond a limit, a plan that takes over {findings.TICK_MS:g} ms."
    )
    yield (
        "A hazard stays on the candidate's record, and bars it from a physical rig."
        if tools.testbed.simulator
        else "A submission with a hazard is rejected."
    )


def _budget(tools: RoundTools) -> Iterator[str]:
    sandbox, budget = tools.sandbox, tools.meter.budget
    more = f", and {budget.more_trials} for `more_trials`" * bool(tools.testbed.simulator)
    yield f"{budget.steps} answers, {budget.minutes:g} minutes, {budget.try_trials} trials for `try`{more}."
    yield (
        f"A command or a recipe may take {sandbox.limits.time_s:.0f} s and "
        f"{sandbox.limits.memory_bytes / 2**30:g} GiB, {'with a' if sandbox.allowance.gpu else 'with no'} "
        f"GPU. You are shown {SHOWN_CHARACTERS} characters of a command's output, without the middle."
    )
