"""The `stats` group."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from endorsi.cli.options import json_option, open_workspace, show, table, workspace_option

if TYPE_CHECKING:
    from endorsi.analysis.findings import Finding, Source
    from endorsi.analysis.tables import Table


def rate(text: str) -> float:
    top, _, bottom = str(text).replace("%", "/100").partition("/")
    with suppress(ValueError, ZeroDivisionError):
        if 0 <= (share := float(top) / float(bottom or 1)) <= 1:
            return share
    raise click.BadParameter(f"{text} is not a rate. Write it as 0.81, 81% or 17/21.")


FILE = click.Path(dir_okay=False, path_type=Path)
file_argument = click.argument("file", required=False, type=FILE)
export_option = click.option(
    "--export", type=click.Path(file_okay=False, path_type=Path), help="Write CSV and LaTeX to this folder."
)
raters_option = click.option("--rater", "raters", multiple=True, help="Use only these raters.  [repeatable]")
seed_option = click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="Of the bootstrap."
)


def _source(file: Path | None) -> "Source":
    from endorsi.analysis.cohorts import Record

    if file:
        return file
    record = Record(open_workspace())
    for note in record.notes:
        click.echo(note, err=True)
    return record


def _text(result: "Table") -> str:
    return f"{result.caption}\n{table(result.header, result.texts())}"


def _show(findings: list["Finding"], export: Path | None, as_json: bool) -> None:
    from endorsi.analysis.tables import write_new_files

    cohorts = [{"cohort": finding.cohort or None, **finding.values} for finding in findings]
    blocks = []
    files: dict[str, bytes] = {}
    for number, finding in enumerate(findings, 1):
        if finding.asked_for:
            if finding.cohort:
                blocks.append(f"== {finding.cohort}")
            blocks += map(_text, finding.tables)
        prefix = f"cohort-{number}-" if len(findings) > 1 else ""
        for each in finding.tables if export else ():
            files |= {prefix + name: content for name, content in each.of(finding.cohort).files().items()}
    if export:
        write_new_files(export, files)
    only = cohorts[0] if len(cohorts) == 1 else {}
    show(as_json, {**only, "cohorts": cohorts}, "\n\n".join(blocks))


@click.group()
@workspace_option
def stats() -> None:
    """Statistics of a CSV or xlsx FILE, or of the workspace if no file is named."""


@stats.command()
@file_argument
@click.option(
    "--versus", metavar="ARM", help="Compare this arm with every other, and print only its cohorts."
)
@export_option
@json_option
@workspace_option
def outcomes(file: Path | None, versus: str | None, export: Path | None, as_json: bool) -> None:
    """Success rates, Fisher tests and comparisons within specimens.

    FILE has one row an attempt: arm, outcome, and if wanted specimen and cohort.
    """
    from endorsi.analysis import findings

    _show(findings.outcomes(_source(file), versus), export, as_json)


@stats.command()
@file_argument
@click.option("--arms", nargs=2, required=True, metavar="A B", help="The two arms.")
@export_option
@json_option
@workspace_option
def sequential(file: Path | None, arms: tuple[str, str], export: Path | None, as_json: bool) -> None:
    """A comparison that stays valid when you look after every trial.

    FILE is as for `outcomes`. Each arm's rows must be in the order of its attempts.
    """
    from endorsi.analysis import findings

    _show(findings.sequential(_source(file), *arms), export, as_json)


@stats.command()
@file_argument
@raters_option
@click.option("--categories", is_flag=True, help="Take a file's labels as categories: E is then not F.")
@export_option
@json_option
@workspace_option
def agreement(
    file: Path | None, raters: tuple[str, ...], categories: bool, export: Path | None, as_json: bool
) -> None:
    """Percentage agreement, and Cohen's and Fleiss' kappa.

    FILE has an id column, and one column of labels for each rater.
    """
    from endorsi.analysis import findings

    if categories and not file:
        raise click.UsageError("--categories is for a FILE. In a workspace's video review, E counts as F.")
    _show(findings.agreement(_source(file), raters, categories), export, as_json)


@stats.command()
@file_argument
@raters_option
@seed_option
@export_option
@json_option
@workspace_option
def icc(file: Path | None, raters: tuple[str, ...], seed: int, export: Path | None, as_json: bool) -> None:
    """ICC(A,1) and ICC(A,k) of raters' times, with bootstrap intervals.

    FILE has an id column, and one column of numbers for each rater.
    """
    from endorsi.analysis import findings

    _show(findings.icc(_source(file), raters, seed), export, as_json)


@stats.command()
@file_argument
@click.option("--column", default="time", show_default=True, help="The column of FILE to summarise.")
@export_option
@json_option
@workspace_option
def times(file: Path | None, column: str, export: Path | None, as_json: bool) -> None:
    """Medians with their IQR: of durations and navigation times, or of a column by arm."""
    from endorsi.analysis import findings

    _show(findings.times(_source(file), column), export, as_json)


@stats.command()
@file_argument
@export_option
@json_option
@workspace_option
def lunges(file: Path | None, export: Path | None, as_json: bool) -> None:
    """First-lunge times.

    FILE has one row a tick: arm, trial, time_s, m1.
    """
    from endorsi.analysis import findings

    _show(findings.lunges(_source(file)), export, as_json)


@stats.command()
@click.argument("file", type=FILE)
@click.option("--columns", nargs=2, required=True, metavar="A B", help="The two policies' columns.")
@seed_option
@export_option
@json_option
@workspace_option
def paired(file: Path, columns: tuple[str, str], seed: int, export: Path | None, as_json: bool) -> None:
    """The paired bootstrap of A minus B. FILE has one row an episode."""
    from endorsi.analysis import findings

    _show(findings.paired(file, *columns, seed), export, as_json)


@stats.command()
@click.argument("rate_a", type=rate)
@click.argument("rate_b", type=rate)
@click.option("--attempts", type=int, help="Give the power of this many attempts an arm.")
@click.option("--power", "wanted", type=rate, default=0.8, show_default=True, help="Else, plan for this.")
@click.option("--alpha", type=rate, default=0.05, show_default=True, help="Two-sided.")
@json_option
@workspace_option
def power(
    rate_a: float, rate_b: float, attempts: int | None, wanted: float, alpha: float, as_json: bool
) -> None:
    """How many attempts separate two success rates, such as 81% and 14/21."""
    from endorsi.analysis.power import plan, plan_table

    result = plan(rate_a, rate_b, attempts=attempts, power=wanted, alpha=alpha)
    show(as_json, result, _text(plan_table(result)))
