"""`evolve`, `track` and `study evolution`."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from endorsi.cli.forge import sandbox_options
from endorsi.cli.options import (
    KINDS,
    PLATFORMS,
    json_option,
    open_workspace,
    show,
    table,
    together,
    workspace_option,
)
from endorsi.cli.twin import jobs_option

if TYPE_CHECKING:
    from endorsi.sandbox.allowance import Allowance

RECIPE_NAMES = ("hindsight", "paper", "paper-matched", "success-only")
STUDY_PARTS = ("plate", "rivals", "transfer", "mismatch", "generations", "profiles")
COUNT, SEED = click.IntRange(1, 10_000), click.IntRange(0, 2**32 - 1)
steps_option = click.option(
    "--steps", type=click.IntRange(1, 10**7), help="Of each training run.  [default: the recipe's]"
)


@click.command()
@click.argument("parent_name", metavar="PARENT")
@click.option("--name", required=True, help="The child's name.")
@click.option(
    "--recipe",
    help=f"{', '.join(RECIPE_NAMES)}, a .py file, or `own` for the one that a forged candidate keeps.  "
    "[default: hindsight, or a forged candidate's own]",
)
@click.option("--seed", type=SEED, help="[default: 0]")
@steps_option
@click.option("--profile", help="neutral, original, revised or high-gain.  [default: the recipe's]")
@click.option("--instruction", help="[default: the recipe's]")
@click.option(
    "--kind",
    type=click.Choice(KINDS),
    help="Use only such trials.  [default: the first of these that there is]",
)
@click.option("--scene", help="Use only the trials that were recorded under this scene.")
@click.option("--platform", type=click.Choice(PLATFORMS, case_sensitive=False), help="Use only its trials.")
@sandbox_options
@workspace_option
@json_option
def evolve(
    parent_name: str, name: str, recipe: str | None, allowance: "Allowance", as_json: bool, **options: Any
) -> None:
    """Make the next generation from PARENT's trials. With `teleop`, make a first one from your drives."""
    from endorsi.evidence.candidates import load_candidate
    from endorsi.evidence.lessons import USES_FILE
    from endorsi.evidence.selection import withheld_notes
    from endorsi.evidence.trials import TELEOP
    from endorsi.sandbox.layout import KEPT_SOURCE, RECIPE

    is_file = recipe is not None and recipe.endswith(".py")
    if not is_file and recipe not in (*RECIPE_NAMES, "own", None):
        raise click.UsageError(f"there is no recipe {recipe}. Use {', '.join(RECIPE_NAMES)} or a .py file.")
    workspace = open_workspace()
    parent = None if parent_name == TELEOP else load_candidate(workspace, parent_name)
    given = {key: value for key, value in options.items() if value is not None}
    if parent is None and recipe not in (None, "hindsight"):
        raise click.UsageError("only the default recipe can begin a lineage from drives. Leave out --recipe.")
    for note in withheld_notes(workspace):
        click.echo(note, err=True)
    if parent and not recipe and KEPT_SOURCE + RECIPE in parent.manifest.files:
        recipe = "own"
    if parent and (is_file or recipe == "own"):
        if given:
            raise click.UsageError(f"--{next(iter(given))} goes with a built-in recipe. Set it in the code.")
        from endorsi.forge.retrain import retrain

        child = retrain(workspace, parent, name, Path(recipe) if recipe and is_file else None, allowance)
        show(as_json, {"name": name, "digest": child.digest}, f"Froze {name} as {child.digest}")
        return

    from endorsi.research.evolution import lineage
    from endorsi.research.evolution.recipes import RECIPES

    chosen = lineage.Options(gpu=allowance.gpu, **given)
    result = lineage.evolve(workspace, parent, RECIPES[recipe or "hindsight"], name, chosen)
    child = result.child
    for warning in result.warnings:
        click.echo(f"Warning: {warning}", err=True)
    lines = [
        f"Froze {name} as {child.digest}",
        textwrap.fill(result.summary, 100),
        f"What became of each trial: {child.path(USES_FILE).parent}",
    ]
    value = {
        "name": name,
        "digest": child.digest,
        "details": child.manifest.details,
        "summary": result.summary,
    }
    show(as_json, value | {"uses": result.uses, "warnings": result.warnings}, "\n".join(lines))


@click.command()
@click.argument("video", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--click",
    "point",
    type=(float, float),
    metavar="X Y",
    help="The opening to follow, from 0 to 1 across the central square.  [default: the clearest]",
)
@click.option("--frame", type=click.IntRange(0), default=0, show_default=True, help="The click's frame.")
@click.option(
    "--picture", type=click.Path(dir_okay=False, path_type=Path), help="Draw the track in this PNG."
)
@workspace_option
@json_option
def track(
    video: Path, point: tuple[float, float] | None, frame: int, picture: Path | None, as_json: bool
) -> None:
    """Show where the starter sees a way on in any video, before spending trials on a new phantom."""
    from endorsi.research.evolution.hindsight.preview import preview

    if point and not all(0 <= share <= 1 for share in point):
        raise click.UsageError("a click is x and y from 0 to 1.")
    if frame and not point:
        raise click.UsageError("--frame is the frame of a click. Add --click X Y.")
    result = preview(video, (frame, *point) if point else None, picture)
    show(as_json, result, result.describe())


# The sizes that `demo` and the study share.
campaign_options = together(
    click.option("--trials", type=COUNT, default=21, show_default=True, help="Of each generation."),
    click.option("--episodes", type=COUNT, default=100, show_default=True, help="Of each source task."),
    steps_option,
    click.option(
        "--time-limit",
        "time_limit_s",
        type=click.IntRange(1, 180),
        default=30,
        show_default=True,
        help="Seconds after which a twin trial is ended as a failure.",
    ),
)


@click.command()
@click.option(
    "--part",
    "parts",
    type=click.Choice(STUDY_PARTS),
    multiple=True,
    help="Repeat for several.  [default: all]",
)
@click.option(
    "--training-seed", "seeds", type=SEED, multiple=True, help="Repeat for several.  [default: 0 1 2]"
)
@click.option("--evaluation-trials", type=COUNT, default=200, show_default=True, help="Of each arm.")
@click.option("--evaluation-seed", type=SEED, default=0, show_default=True)
@campaign_options
@jobs_option
@workspace_option
@json_option
def evolution(
    parts: tuple[str, ...], seeds: tuple[int, ...], jobs: int | None, as_json: bool, **sizes: Any
) -> None:
    """Compare the recipes on the twin. The same command resumes, and repeats no finished arm."""
    from endorsi.studies.arms import COLUMNS
    from endorsi.studies.evolution import Design, run_study

    arms = run_study(open_workspace(), parts or STUDY_PARTS, seeds or (0, 1, 2), Design(**sizes), jobs)
    show(as_json, {"kind": "twin", "arms": arms}, table(COLUMNS, [arm.row() for arm in arms]))
