"""`compose` and `study composition`."""

from typing import TYPE_CHECKING, Any

import click

from endorsi.cli.options import json_option, open_workspace, show, table, workspace_option
from endorsi.cli.training_options import effort_options, size_options, source_task_options
from endorsi.cli.twin import jobs_option, seed_option

if TYPE_CHECKING:
    from endorsi.studies.cross_task import CrossTask, Steering

COMPOSITIONS = ("zs-a", "zs-b", "zs-c")


@click.command()
@click.argument("compositions", nargs=-1, type=click.Choice(COMPOSITIONS, case_sensitive=False))
@click.option(
    "--name", help="The candidate's name, when there is one composition.  [default: zs-a and so on]"
)
@source_task_options
@click.option(
    "--tracking-skill", help="A candidate that tracks.  [default: DATASET-skill, trained if missing]"
)
@click.option("--navigation-skill", help="A candidate that navigates, likewise.")
@size_options
@effort_options
@workspace_option
@json_option
def compose(
    compositions: tuple[str, ...],
    name: str | None,
    tracking: str | None,
    navigation: str | None,
    tracking_skill: str | None,
    navigation_skill: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Analyse the two source tasks, and freeze the zero-shot candidates (by default, all that are missing).

    ZS-A gates a fixed advance, ZS-B routes between two policies, and ZS-C is a VLA told something new.
    """
    from endorsi.evidence.candidates import check_new_name, frozen_names

    if name and len(compositions) != 1:
        raise click.UsageError("--name names one candidate. Give one composition with it.")
    workspace = open_workspace()
    wanted = compositions or [each for each in COMPOSITIONS if each not in frozen_names(workspace).values()]
    names = {composition: name or composition for composition in wanted}
    for each in names.values():
        check_new_name(workspace, each)

    from endorsi.research.evolution.sources import find_sources
    from endorsi.studies.compose import Composer
    from endorsi.training.choices import Choice

    sources = find_sources(workspace, tracking, navigation)
    composer = Composer(
        workspace, sources.tracking, sources.navigation, Choice(**options), tracking_skill, navigation_skill
    )
    analysis = composer.analyse()
    frozen = {each: composer.compose(composition, each).digest for composition, each in names.items()}
    lines = [_analysis_table(analysis), *(f"Froze {each} as {digest}" for each, digest in frozen.items())]
    show(as_json, {"analysis": analysis, "candidates": frozen}, "\n".join(lines))


def _analysis_table(analysis: "CrossTask") -> str:
    from endorsi.analysis.proportions import format_number

    def verdict(supported: bool) -> str:
        return "retained" if supported else "rejected"

    def steering(claim: str, fit: "Steering | None") -> list[object]:
        if fit is None:
            return [claim, None, "the dataset has no target boxes", "not tested"]
        (m3, m4), (m3_fit, m4_fit) = fit.gains, fit.r_squared
        evidence = f"m3 = {m3:.1f} e_y (R² {m3_fit:.3f}), m4 = {m4:.1f} e_x (R² {m4_fit:.3f})"
        return [claim, fit.frames, evidence, verdict(fit.supported)]

    advance = analysis.advance
    means = ", ".join(format_number(mean, 2) for mean in advance.quartile_means)
    rows = [
        steering("Target offset predicts bending", analysis.target_offset),
        steering("Dark centroid predicts bending", analysis.dark_centroid),
        [
            "Low bending predicts advance",
            advance.frames,
            f"m1 by quartile: {means}",
            verdict(advance.supported),
        ],
    ]
    return table(["claim", "frames", "evidence", "decision"], rows)


@click.command()
@click.argument("name", default="zs-a")
@click.option("--trials", type=int, default=100, show_default=True, help="In each arm.")
@seed_option
@jobs_option
@workspace_option
@json_option
def composition(name: str, trials: int, seed: int, jobs: int | None, as_json: bool) -> None:
    """Run ZS-A (or NAME) on the twin's plate, without the slew limit and with it.

    ZS-A is composed first if it is missing. No rig can run without the limit.
    """
    from endorsi.analysis.proportions import format_number, format_rate
    from endorsi.evidence.candidates import frozen_names, load_candidate
    from endorsi.studies.composition_study import study_composition

    workspace = open_workspace()
    if name == "zs-a" and name not in frozen_names(workspace).values():
        from endorsi.research.evolution.sources import find_sources
        from endorsi.studies.compose import Composer
        from endorsi.training.choices import Choice

        sources = find_sources(workspace)
        Composer(workspace, sources.tracking, sources.navigation, Choice()).compose("zs-a", name)
    arms = study_composition(load_candidate(workspace, name), trials, seed, jobs)
    header = ["slew limit", "S", "F", "E", "success, % (95% CI)", "lunged", "first lunge, s", "largest rise"]
    rows = [
        [
            "on" if arm.slew_limit else "off",
            *(arm.outcomes.success, arm.outcomes.failure, arm.outcomes.emergency),
            format_rate(arm.outcomes.success, trials),
            arm.lunges,
            format_number(arm.median_first_lunge_s, 2),
            format_number(arm.median_largest_rise, 1),
        ]
        for arm in arms
    ]
    text = f"{name} on the twin's plate, {trials} paired trials an arm; the last two columns are medians.\n"
    show(as_json, {"kind": "twin", "candidate": name, "seed": seed, "arms": arms}, text + table(header, rows))
