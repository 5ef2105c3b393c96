"""`study offline`."""

from typing import TYPE_CHECKING, Any

import click

from endorsi.cli.options import json_option, open_workspace, show, table, workspace_option
from endorsi.cli.training_options import COUNT, STUDIED, effort_options, size_options

if TYPE_CHECKING:
    from endorsi.studies.offline_tables import Task


@click.command()
@click.option("--dataset", "dataset_names", multiple=True, help="Repeat for more tasks.  [default: all]")
@click.option(
    "--policy",
    "policies",
    type=click.Choice([*STUDIED, "vla"]),
    multiple=True,
    help="Repeat for more. v2 brings v2-te; vla is image-only.  [default: all but vla]",
)
@size_options
@effort_options
@click.option(
    "--seeds", type=click.IntRange(1, 100), default=3, show_default=True, help="Runs of each policy."
)
@click.option("--stride", type=COUNT, default=1, show_default=True, help="Score every Nth frame.")
@click.option(
    "--jobs", type=click.IntRange(1, 1024), help="Runs at once.  [default: one a core, or all on Slurm]"
)
@click.option("--slurm", "partition", metavar="PARTITION", help="Submit the runs to this Slurm partition.")
@click.option("--slurm-minutes", type=COUNT, default=240, show_default=True, help="Each job's time limit.")
@workspace_option
@json_option
def offline(
    dataset_names: tuple[str, ...],
    policies: tuple[str, ...],
    seeds: int,
    stride: int,
    jobs: int | None,
    partition: str | None,
    slurm_minutes: int,
    as_json: bool,
    **options: Any,
) -> None:
    """Compare the policies on held-out demonstrations. Runs that have finished are kept and used again."""
    workspace = open_workspace()

    from endorsi.studies.offline import study_offline
    from endorsi.training.choices import Choice
    from endorsi.training.jobs import Cluster, Slurm
    from endorsi.training.train import find_datasets

    names: dict[Any, None] = dict.fromkeys(policies or STUDIED)
    choices = [Choice(policy=policy, image_only=policy == "vla", **options) for policy in names]
    cluster = Cluster(jobs, Slurm(partition, slurm_minutes) if partition else None)
    tasks = study_offline(workspace, find_datasets(workspace, dataset_names), choices, seeds, stride, cluster)
    show(as_json, {"seeds": seeds, "tasks": tasks}, "\n\n".join(map(_task_table, tasks)))


def _task_table(task: "Task") -> str:
    from endorsi.analysis.proportions import format_number

    rows = []
    for row in task.rows:
        paired = row.versus_reference
        unlearned = [name for name, axis in row.axes.items() if axis.learned is False]
        rows.append(
            [
                f"({row.policy})" if row.diagnostic else row.policy,
                *(format_number(x, 3) for x in (row.validation_mae, row.mae, row.rmse, row.sign_accuracy)),
                None if row.diagnostic else ", ".join(f"{mae:.3f}" for mae in row.seed_maes),
                paired and f"{paired.difference:+.3f} ({paired.ci_low:+.3f} to {paired.ci_high:+.3f})",
                ", ".join(f"{axis.mae:.3f}" for axis in row.axes.values()),
                None if row.diagnostic else ", ".join(unlearned) or None,
            ]
        )
    header = ["policy", "validation MAE", "test MAE", "RMSE", "sign", "MAE by seed", "less cnn-bc (95% CI)"]
    header += [f"MAE of {', '.join(task.rows[0].axes)}", "not learned"]
    ensembling = f"; v2-te has k = {task.ensemble_k:g}" if any(r.policy == "v2-te" for r in task.rows) else ""
    return (
        f"{task.dataset}: {task.test_episodes} test episodes, {task.test_frames} frames. "
        f"Validation selected {task.selected}{ensembling}.\n{table(header, rows)}"
    )
