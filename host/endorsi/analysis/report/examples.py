"""Figures of single trials: command traces and frame strips. A fixed rule picks the trials."""

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import wrap

import numpy as np

from endorsi.analysis.cohorts import TrialCohort
from endorsi.analysis.motion import has_recording, motion_s, sealed_recording
from endorsi.analysis.report import plots
from endorsi.analysis.report.pages import render
from endorsi.analysis.report.parts import Figure
from endorsi.analysis.videos import jpegs_at
from endorsi.evidence.recordings import FRAMES, TICKS, VIDEO, Recording
from endorsi.evidence.trials import Seal, TrialEntry
from endorsi.evidence.workspace import Workspace

MAX_ARMS = 6
STRIP_FRAMES = 6
STRIP_SIDE_PX = 280  # 300 dpi at the figure's printed size
RULE = "each arm's successful, unsuccessful and assisted trial of median duration"


@dataclass(frozen=True)
class Example:
    arm: str
    trial: TrialEntry
    seal: Seal
    recording: Recording


@dataclass(frozen=True)
class Strip:
    label: list[str]  # lines
    outcome: str
    colour: str
    frames: list[tuple[float, bytes]]  # the time of each, and its JPEG


def _choose(workspace: Workspace, cohort: TrialCohort, arms: Sequence[str]) -> list[Example]:
    examples = []
    for arm in arms:
        recorded = [
            (trial, trial.seal)
            for trial in cohort.trials_of[arm]
            if trial.seal and trial.seal.frames and trial.seal.ticks and has_recording(workspace, trial)
        ]
        for results in (("S",), ("F", "E", None), ("A",)):
            if alike := [(trial, seal) for trial, seal in recorded if trial.result in results]:
                alike.sort(key=lambda pair: motion_s(workspace, pair[0]) or 0)
                trial, seal = alike[len(alike) // 2]
                recording = sealed_recording(workspace, trial, TICKS, FRAMES, VIDEO)
                assert recording
                examples.append(Example(arm, trial, seal, recording))
    return examples


def _strip(example: Example) -> Strip:
    times_s = example.recording.frame_times_s
    numbers = np.unique(np.linspace(0, len(times_s) - 1, STRIP_FRAMES).round().astype(int)).tolist()
    jpegs = jpegs_at(example.recording.video, numbers, STRIP_SIDE_PX)
    return Strip(
        label=wrap(plots.printable(example.arm), 16, max_lines=4, placeholder="..."),
        outcome=plots.OUTCOME_WORDS[example.trial.result],
        colour=plots.OUTCOME_COLOURS[example.trial.result],
        frames=list(zip(times_s[numbers].clip(0), jpegs, strict=True)),
    )


def example_figures(workspace: Workspace, cohort: TrialCohort) -> list[Figure]:
    arms = cohort.arms if len(cohort.arms) <= MAX_ARMS else [cohort.arms[0], *cohort.arms[1 - MAX_ARMS :]]
    examples = _choose(workspace, cohort, arms)
    if not examples:
        return []
    scope = "" if arms == cohort.arms else f" Only the oldest arm and the {MAX_ARMS - 1} newest are shown."

    def digests(name: str) -> dict[str, str]:
        return {f"{e.arm}: trials/{e.trial.id}/{name}": e.seal.files[name] for e in examples}

    traces: dict[str, list[plots.Trace]] = {}
    for example in examples:
        ticks, axes = example.recording.ticks, example.recording.robot.axes
        commands = dict(zip(map(plots.axis_words, axes), ticks["limited"].T, strict=True))
        taken_over = ticks["intervention"] & example.trial.assisted
        trace = plots.Trace(example.trial.result, ticks["time_s"], commands, taken_over)
        traces.setdefault(example.arm, []).append(trace)
    strips = render(
        "strips.svg",
        strips=list(map(_strip, examples)),
        source=plots.printable(cohort.name),
        fonts=plots.FONTS,
    )
    thick = " Where a line is thick, a person drove." * any(example.trial.assisted for example in examples)
    chart = plots.trace_chart(traces, cohort.name)
    return [
        Figure("traces", f"Commands after the limiter, in {RULE}.{thick}{scope}", chart, digests(TICKS)),
        Figure("frames", f"Evenly spaced frames of {RULE}, first to last.{scope}", strips, digests(VIDEO)),
    ]
