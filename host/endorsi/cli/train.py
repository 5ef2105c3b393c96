"""`train`, `distil` and `candidate quantise`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from endorsi.cli.options import json_option, open_workspace, show, table, workspace_option
from endorsi.cli.training_options import COUNT, STUDIED, effort_options, size_options, source_task_options

if TYPE_CHECKING:
    from endorsi.training.quantisation import Comparison

OFTEN_HELD_BACK = 0.25
STARTER_OPTIONS = ("--name", "--recipe", "--rig", "--steps", "--seed", "--workspace", "--json")

name_option = click.option("--name", required=True, help="The new candidate's name.")
brake_option = click.option(
    "--brake/--no-brake",
    default=True,
    show_default=True,
    help="Advance only while a way on is in view. Leave it off only for a task with no lumen or opening.",
)


@click.command()
@name_option
@click.option(
    "--policy",
    type=click.Choice([*STUDIED, "v2-te", "vla", "copy-previous"]),
    default="v2",
    show_default=True,
)
@click.option(
    "--recipe",
    type=click.Choice(["clone", "gen1", "starter"]),
    default="clone",
    show_default=True,
    help="Clone the demonstrations; make the paper's first policy from tracking and navigation; or make the "
    "policy that has seen only the twin, anew if --steps is given.",
)
@click.option("--rig", help="The rig whose robot the starter is to drive.  [default: twin]")
@click.option("--dataset", "dataset_names", multiple=True, help="Repeat to learn from several at once.")
@click.option("--from", "parent", metavar="CANDIDATE", help="Start from this candidate's weights.")
@source_task_options
@size_options
@click.option("--instruction", help="What the VLA is told when deployed.  [default: the first dataset's]")
@click.option("--image-only", is_flag=True, help="A VLA that is told nothing.")
@brake_option
@effort_options
@click.option(
    "--processes", type=click.IntRange(1, 64), default=1, help="Share each batch: one process a GPU."
)
@click.option("--int8", is_flag=True, help="Then freeze NAME-int8, if validation allows it.")
@workspace_option
@json_option
def train(
    name: str,
    recipe: str,
    rig: str | None,
    dataset_names: tuple[str, ...],
    parent: str | None,
    tracking: str | None,
    navigation: str | None,
    instruction: str | None,
    processes: int,
    int8: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Train one policy and freeze it. After a kill, the same command resumes."""
    if recipe == "starter":
        _starter(name, rig or "twin", options["steps"], options["seed"], as_json)
        return
    if rig:
        raise click.UsageError("--rig goes with --recipe starter. Other policies take their dataset's robot.")
    if recipe == "gen1" and (dataset_names or instruction):
        raise click.UsageError(
            "--recipe gen1 takes --tracking and --navigation, not --dataset or --instruction."
        )
    if recipe == "clone" and (tracking or navigation):
        raise click.UsageError("--tracking and --navigation go with --recipe gen1. Use --dataset.")
    if parent:
        _refuse_beside_from("recipe", "policy", "size", "backbone", "image_only")
    workspace = open_workspace()

    from functools import partial

    from endorsi.evidence.candidates import load_candidate
    from endorsi.research.evolution.sources import find_sources
    from endorsi.training import train as training
    from endorsi.training.choices import Choice

    choice = Choice(**options)
    if recipe == "gen1":
        sources = find_sources(workspace, tracking, navigation)
        click.echo(f"Tracking: {sources.tracking.name}. Navigation: {sources.navigation.name}.", err=True)
        job = partial(training.train_gen1, workspace, name, sources, choice)
    else:
        datasets = training.find_datasets(workspace, dataset_names)
        if len(datasets) > 1 and not dataset_names:
            raise click.UsageError(f"choose among {', '.join(d.name for d in datasets)} with --dataset.")
        job = partial(training.train_candidate, workspace, name, datasets, choice, instruction)
        if parent:
            start = load_candidate(workspace, parent)
            job = partial(training.train_further, workspace, name, datasets, choice, instruction, start)
    candidate = training.train_together(workspace, name, job, choice, processes)
    details, curve = candidate.manifest.details, training.draw_loss_curve(workspace, candidate)
    value = {"name": name, "digest": candidate.digest, **details, "loss_curve": curve}
    lines = [f"Froze {name} as {candidate.digest}", f"Loss curve: {curve}"]
    for dataset, scores in details.get("validation", {}).items():
        lines.append(
            f"Validation on {dataset}: MAE {scores['mae']:.3f}, RMSE {scores['rmse']:.3f} motor units"
        )
        lines.append(_axes_table(scores["axes"]))
    for dataset, share in details.get(training.HELD_BACK, {}).items():
        lines.append(f"The brake sees no way on, and would stop, at {share:.0%} of {dataset}'s advances.")
        if share > OFTEN_HELD_BACK:
            lines.append("If the task has no lumen or opening, train again with --no-brake.")
    if int8:
        from endorsi.errors import Refusal
        from endorsi.training.quantisation import quantise_candidate

        try:
            child, comparisons = quantise_candidate(workspace, candidate, f"{name}-int8")
        except Refusal as refusal:
            value["int8"] = {"name": None, "refusal": str(refusal)}
            lines.append(str(refusal))
        else:
            value["int8"] = {"name": child.name, "digest": child.digest, "validation": comparisons}
            lines += [f"Froze {child.name} as {child.digest}", _comparison_table(comparisons)]
    show(as_json, value, "\n".join(lines))


def _starter(name: str, rig: str, steps: int | None, seed: int, as_json: bool) -> None:
    context = click.get_current_context()
    for option in context.command.params:
        given = context.get_parameter_source(option.name or "") == click.core.ParameterSource.COMMANDLINE
        if given and option.opts[-1] not in STARTER_OPTIONS:
            raise click.UsageError(f"--recipe starter does not take {option.opts[-1]}. Leave it out.")
    workspace = open_workspace()

    from endorsi.research.evolution.starter.recipe import make_starter
    from endorsi.robot.rigs import load_rig

    candidate = make_starter(workspace, name, load_rig(workspace, rig), steps, seed)
    value = {"name": name, "digest": candidate.digest, **candidate.manifest.details}
    show(as_json, value, f"Froze {name} as {candidate.digest}")


def _refuse_beside_from(*options: str) -> None:
    context = click.get_current_context()
    for option in options:
        if context.get_parameter_source(option) != click.core.ParameterSource.DEFAULT:
            flag = option.replace("_", "-")
            raise click.UsageError(f"--from clones with the candidate's own policy. Leave out --{flag}.")


def _axes_table(axes: dict[str, dict[str, Any]]) -> str:
    verdicts = {True: "learned", False: "NOT LEARNED", None: "never varies"}
    rows = [
        [
            name,
            *(f"{axis[key]:.3f}" for key in ("mae", "hold_still_mae", "mean_action_mae")),
            f"{axis['reproduced']} of {axis['moves']}",
            verdicts[axis["learned"]],
        ]
        for name, axis in axes.items()
    ]
    return table(["axis", "MAE", "holding still", "mean action", "moves reproduced", ""], rows)


@click.command()
@click.argument("parent")
@name_option
@click.option(
    "--max-frames", type=COUNT, help="Validate on this many frames of each dataset.  [default: all]"
)
@workspace_option
@json_option
def quantise(parent: str, name: str, max_frames: int | None, as_json: bool) -> None:
    """Freeze an int8 copy of PARENT, if its validation error rises by under 2%."""
    from endorsi.evidence.candidates import load_candidate

    workspace = open_workspace()
    source = load_candidate(workspace, parent)

    from endorsi.training.quantisation import quantise_candidate

    child, comparisons = quantise_candidate(workspace, source, name, max_frames)
    value = {"name": name, "digest": child.digest, "validation": comparisons}
    show(as_json, value, f"Froze {name} as {child.digest}\n{_comparison_table(comparisons)}")


def _comparison_table(comparisons: "Sequence[Comparison]") -> str:
    rows = [
        [c.dataset, c.frames, *(f"{x:.3f}" for x in (c.fp32_mae, c.int8_mae, c.mean_shift))]
        for c in comparisons
    ]
    return table(["dataset", "frames", "fp32 MAE", "int8 MAE", "mean shift"], rows)


@click.command()
@click.argument("teacher")
@name_option
@click.option(
    "--dataset",
    "dataset_names",
    multiple=True,
    help="Whose frames it is shown.  [default: those it learned from]",
)
@brake_option
@effort_options
@workspace_option
@json_option
def distil(teacher: str, name: str, dataset_names: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Train the small policy to imitate TEACHER, which may be any graph."""
    from endorsi.evidence.candidates import load_candidate

    workspace = open_workspace()
    parent = load_candidate(workspace, teacher)

    from endorsi.evidence.datasets import load_dataset
    from endorsi.training import distil as distillation
    from endorsi.training.choices import Choice

    datasets = [load_dataset(workspace, each) for each in dataset_names]
    student = distillation.distil(workspace, parent, name, Choice(**options), datasets)
    details = student.manifest.details
    text = (
        f"Froze {name} as {student.digest}\nOn {details['held_out_frames']} held-out frames it differs from "
        f"{parent.name} by {details['held_out_mae']:.2f} motor units; a constant command differs by "
        f"{details['constant_mae']:.2f}."
    )
    show(as_json, {"name": name, "digest": student.digest, **details}, text)
