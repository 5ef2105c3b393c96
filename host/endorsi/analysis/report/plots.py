"""The report's charts, as SVG at a journal's column widths with text that stays editable."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from endorsi.analysis.outcomes import Cohort
from endorsi.evidence.outcomes import RESULT_WORDS, Result, count_outcomes
from endorsi.robot.robot import Axis, Role

ONE_COLUMN_IN, TWO_COLUMNS_IN = 3.5, 7.1
INK, GREY, RULE = "#1b1f24", "#737b85", "#e3e6ea"
# Okabe and Ito's colours. Shapes differ too, for print without colour.
BLUE, AMBER, VERMILION = "#0072b2", "#e69f00", "#d55e00"
SERIES_COLOURS = (BLUE, AMBER, "#009e73", "#cc79a7", "#56b4e9", VERMILION)
SERIES_MARKERS = "os^DvPX"
OUTCOME_WORDS = {result: words.capitalize() for result, words in RESULT_WORDS.items()}
OUTCOME_COLOURS = {"S": BLUE, "F": GREY, "E": VERMILION, "A": AMBER, None: INK}
OUTCOME_MARKS: dict[Result, dict[str, Any]] = {
    "S": {"marker": "o"},
    "F": {"marker": "o", "markerfacecolor": "white"},
    "E": {"marker": "x"},
    "A": {"marker": "^"},
    None: {"marker": "_"},
}
BACKING = {"facecolor": "white", "edgecolor": "none", "pad": 0.4}  # keeps lines out of a label
ROLE_WORDS: dict[Role, str] = {
    "insert": "Insertion",
    "bend_up": "Vertical",
    "bend_left": "Horizontal",
    "roll": "Roll",
}
FONTS = "Helvetica, Arial, 'Liberation Sans', 'DejaVu Sans', sans-serif"
STYLE: dict[Any, Any] = {
    "font.size": 7,
    "font.family": "DejaVu Sans",
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "endorsi",
    "axes.linewidth": 0.6,
    "axes.titlesize": 7.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "grid.color": RULE,
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 1.2,
    "legend.borderaxespad": 0.2,
}


@dataclass(frozen=True)
class Column:
    label: str
    outcomes: Sequence[Result]  # in the order of arming
    follows: bool = False  # its candidate is the child of the one before


@dataclass(frozen=True)
class Trace:
    outcome: Result
    times_s: NDArray[np.float64]
    commands: Mapping[str, NDArray[np.float32]]  # by `axis_words`
    taken_over: NDArray[np.bool_]


def axis_words(axis: Axis) -> str:
    return ROLE_WORDS[axis.role] + ("" if axis.name == axis.role else f", {axis.name}")


def printable(text: str) -> str:
    """XML admits no control characters."""
    return "".join(character if character.isprintable() else " " for character in text)


def _wrapped(text: str, width_in: float, lines: int = 3) -> str:
    return textwrap.fill(printable(text), max(6, int(17 * width_in)), max_lines=lines, placeholder="...")


@contextmanager
def _canvas(width_in: float, height_in: float, source: str, svg: io.BytesIO) -> Iterator[Figure]:
    """Every chart says what kind of trials it shows, so that it cannot travel without that."""
    with mpl.rc_context({**mpl.rcParamsDefault, **STYLE}), warnings.catch_warnings():
        # The viewer's fonts draw the text.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((width_in, height_in), layout="constrained")
        figure.suptitle(_wrapped(source, 1.15 * width_in), x=0.01, ha="left", color=GREY, size=6.5)
        yield figure
        drawn = io.StringIO()
        figure.savefig(drawn, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    svg.write(drawn.getvalue().replace("'DejaVu Sans'", FONTS).encode())


def _width_for(columns: int) -> float:
    return min(max(ONE_COLUMN_IN, 0.7 + 0.8 * columns if columns > 4 else 0), TWO_COLUMNS_IN)


def _rate_axis(axes: Axes, columns: int, label: str) -> None:
    axes.set(xlim=(-0.5, columns - 0.5), ylim=(-3, 112), yticks=range(0, 101, 25), ylabel=label)
    axes.spines["left"].set_bounds(0, 100)
    axes.grid(axis="y")
    axes.set_axisbelow(True)


def _draw_rates(axes: Axes, columns: Sequence[Column]) -> None:
    tallies = [count_outcomes(column.outcomes) for column in columns]
    rates = [100 * counts.success / counts.n for counts in tallies]
    for x, (column, counts) in enumerate(zip(columns, tallies, strict=True)):
        if x and column.follows:
            axes.plot([x - 1, x], rates[x - 1 : x + 1], color=BLUE, linewidth=0.8, alpha=0.5)
        interval = [100 * counts.ci_low, 100 * counts.ci_high]
        axes.plot([x, x], interval, color=BLUE, linewidth=1, marker="_", markersize=5)
        axes.text(x, interval[1] + 4, f"{counts.success}/{counts.n}", ha="center", va="bottom", bbox=BACKING)
    axes.plot(rates, "o", color=BLUE, markersize=5, markeredgecolor="white", markeredgewidth=0.6)


def _draw_dots(axes: Axes, columns: Sequence[Column], across: int, pitch_pt: float, span: float) -> None:
    """`span` is the share of its column that a row of dots takes."""
    places = [
        (outcome, x + span * ((index % across + 0.5) / across - 0.5), index // across)
        for x, column in enumerate(columns)
        for index, outcome in enumerate(column.outcomes)
    ]
    for outcome, mark in OUTCOME_MARKS.items():
        if points := [point for of, *point in places if of == outcome]:
            axes.plot(
                *np.transpose(points),
                linestyle="",
                color=OUTCOME_COLOURS[outcome],
                markersize=0.62 * pitch_pt,
                markeredgewidth=0.13 * pitch_pt,
                gid=f"trials-{outcome}",
                clip_on=False,
                **mark,
            )


def success_chart(columns: Sequence[Column], source: str) -> bytes:
    """Each column's success rate with its Wilson interval, above a dot for every trial."""
    width_in = _width_for(len(columns))
    column_in = (width_in - 0.5) / len(columns)
    most = max(len(column.outcomes) for column in columns)
    across = min(most, 7) if most <= 49 else math.ceil(math.sqrt(most * max(1, column_in)))
    rows, pitch_in = math.ceil(most / across), min(0.8 * column_in / across, 0.09)
    dots_in = (rows + 0.6) * pitch_in
    with _canvas(width_in, 2.35 + dots_in, source, svg := io.BytesIO()) as figure:
        rates, dots = figure.subplots(2, sharex=True, height_ratios=[1.7, dots_in])
        _rate_axis(rates, len(columns), "Success, % (95% CI)")
        _draw_rates(rates, columns)
        _draw_dots(dots, columns, across, 72 * pitch_in, across * pitch_in / column_in)
        dots.set(ylim=(rows - 0.2, -0.8), yticks=[])
        dots.set_ylabel("Trials", rotation=0, ha="right", va="center")
        dots.set_xticks(range(len(columns)), [_wrapped(column.label, column_in) for column in columns])
        for axes in (rates, dots):
            axes.spines["bottom"].set_visible(False)
            axes.tick_params(axis="x", length=0)
        dots.spines["left"].set_visible(False)
        keys = [
            Line2D([], [], ls="", ms=4, mew=0.8, color=OUTCOME_COLOURS[o], label=OUTCOME_WORDS[o], **mark)
            for o, mark in OUTCOME_MARKS.items()
            if any(o in column.outcomes for column in columns)
        ]
        figure.legend(
            handles=keys, loc="outside lower center", ncols=len(keys) if width_in > 4 else 4, handlelength=0.8
        )
    return svg.getvalue()


def specimen_chart(cohort: Cohort, arms: Sequence[str]) -> bytes:
    """Each specimen's success rate, and a bar at their mean."""
    width_in = _width_for(len(arms))
    keyed = len(cohort.specimens) <= 12
    with _canvas(width_in, 2.6, cohort.name, svg := io.BytesIO()) as figure:
        axes = figure.subplots()
        _rate_axis(axes, len(arms), "Success on each specimen, %")
        tallies = [[cohort.tally(arm, specimen) for arm in arms] for specimen in cohort.specimens]
        rates = np.array([[100 * t.success / t.n if t.n else np.nan for t in row] for row in tallies])
        x = np.arange(len(arms))
        axes.hlines(np.nanmean(rates, axis=0), x - 0.32, x + 0.32, color=INK, linewidth=0.9)
        marks = []
        for index, row in enumerate(rates):
            offset = 0.5 * ((index + 0.5) / len(rates) - 0.5)
            colour = SERIES_COLOURS[index % len(SERIES_COLOURS)] if keyed else BLUE
            marker = SERIES_MARKERS[index % len(SERIES_MARKERS)] if keyed else "."
            marks += axes.plot(x + offset, row, marker, color=colour, markersize=4.5, mec="white", mew=0.4)
        axes.set_xticks(x, [_wrapped(arm, (width_in - 0.5) / len(arms)) for arm in arms])
        if keyed:
            labels = [_wrapped(specimen, 1, lines=1) for specimen in cohort.specimens]
            figure.legend(marks, labels, title="Specimen", loc="outside lower center", ncols=int(width_in))
    return svg.getvalue()


def trace_chart(arms: Mapping[str, Sequence[Trace]], source: str) -> bytes:
    """A column for each arm, and a row for each axis. A thick line is a person taking over."""
    width_in = ONE_COLUMN_IN if len(arms) == 1 else TWO_COLUMNS_IN
    rows = list(
        dict.fromkeys(axis for traces in arms.values() for trace in traces for axis in trace.commands)
    )
    height_in, keys = 1.05 + 0.75 * len(rows), {}
    with _canvas(width_in, height_in, source, svg := io.BytesIO()) as figure:
        # Fixed margins: solving the layout of so many axes costs as much as drawing them.
        figure.set_layout_engine(None)
        figure.subplots_adjust(
            0.7 / width_in, 0.56 / height_in, 0.985, 1 - 0.43 / height_in, wspace=0.14, hspace=0.16
        )
        grid = figure.subplots(len(rows), len(arms), sharex="col", sharey="row", squeeze=False)
        for column, (arm, traces) in zip(grid.T, arms.items(), strict=True):
            column[0].set_title(_wrapped(arm, (width_in - 0.6) / len(arms), lines=2))
            column[-1].set_xlabel("Time, s")
            column[-1].xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
            for axis, axes in zip(rows, column, strict=True):
                axes.axhline(0, color=RULE, linewidth=0.6, zorder=0)
                axes.margins(x=0)
                for trace in (trace for trace in traces if axis in trace.commands):
                    by_hand = np.where(trace.taken_over, trace.commands[axis], np.nan)
                    axes.plot(trace.times_s, by_hand, color=AMBER, linewidth=3, alpha=0.45)
                    (keys[trace.outcome],) = axes.plot(
                        trace.times_s,
                        trace.commands[axis],
                        color=OUTCOME_COLOURS[trace.outcome],
                        linewidth=0.9,
                        linestyle="-" if trace.outcome == "S" else (0, (3, 1)),
                    )
            column[-1].set_xlim(left=0)
        for axes, words in zip(grid[:, 0], rows, strict=True):
            axes.set_ylabel(f"{words}\n(motor units)")
            axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        figure.align_ylabels()
        shown = [outcome for outcome in OUTCOME_MARKS if outcome in keys]
        figure.legend(
            [keys[o] for o in shown], [OUTCOME_WORDS[o] for o in shown], loc="lower center", ncols=4
        )
    return svg.getvalue()
