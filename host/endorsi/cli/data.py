"""`data import`, `data list`, `data export`, `data audit` and `trials import`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from endorsi.cli.import_options import FRAMING_KEYS, framing_of, remarks, source_of, source_options
from endorsi.cli.options import json_option, open_workspace, operator_option, show, table, workspace_option

if TYPE_CHECKING:
    from endorsi.evidence.outcomes import Outcome
    from endorsi.evidence.trials import Kind


@click.command("import")
@click.argument("path", required=False, type=click.Path(exists=True, path_type=Path))
@click.option("--name", help="The new dataset's name.", required=True)
@click.option("--task", help="Such as tracking or navigation.  [default: the name]")
@click.option("--instruction", help="The task in words, for the VLA.")
@source_options
@click.option("--failures", is_flag=True, help="Keep the episodes that are marked as failures.")
@click.option(
    "--teleop", is_flag=True, help="Instead of PATH: this workspace's successful teleoperation trials."
)
@click.option("--scene", help="With --teleop: only those of this scene.")
@click.option(
    "--trial", "trials", metavar="ID", multiple=True, help="Instead of PATH: this trial. Repeatable."
)
@click.option(
    "--seed", type=click.IntRange(0, 2**32), default=0, show_default=True, help="Of the 80/10/10 split."
)
@workspace_option
@json_option
def import_(
    path: Path | None,
    name: str,
    task: str | None,
    instruction: str | None,
    failures: bool,
    teleop: bool,
    scene: str | None,
    trials: tuple[str, ...],
    seed: int,
    as_json: bool,
    **options: Any,
) -> None:
    """Make a dataset from recordings or trials.

    PATH is a LeRobot dataset, a ROS bag, an HDF5 file, a folder of those files, or a folder with x.mp4 (or a
    folder x of images) beside x.csv for each episode.
    """
    if bool(path) + teleop + bool(trials) != 1 or (scene and not teleop):
        raise click.UsageError("Give one of PATH, --teleop [--scene S] and --trial ID.")
    only_for_files = options.keys() - {*FRAMING_KEYS, "turn_actions"}
    if not path and (failures or any(options[key] for key in only_for_files)):
        raise click.UsageError(
            "Trials state their own rig, commands and times: leave out the options for them."
        )
    from endorsi.data.importing import Request, import_path, import_trials
    from endorsi.data.trials import Selection

    workspace, request = open_workspace(), Request(name, task, instruction, seed)
    if path:
        done = import_path(workspace, source_of(workspace, path, options), request, failures)
    else:
        selection = Selection(trials, scene, options["platform"])
        done = import_trials(workspace, selection, request, framing_of(options), options["turn_actions"])
    episodes = done.dataset.manifest.episodes
    frames = sum(episode.frames for episode in episodes)
    summary = {
        "name": name,
        "digest": done.dataset.digest,
        "episodes": len(episodes),
        "frames": frames,
        "splits": dict(Counter(episode.split for episode in episodes)),
        "notices": done.notices,
        "findings": done.findings,
        "contact_sheet": done.contact_sheet,
    }
    lines = [
        *remarks(done.notices, done.findings),
        f"Contact sheet: {done.contact_sheet}",
        f"Imported {name} (episodes: {len(episodes)}, frames: {frames}). Next: endorsi data audit {name}",
    ]
    show(as_json, summary, "\n".join(lines))


@click.command("import")
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option("--candidate", default="teleop", help="The candidate that drove.  [default: a person]")
@click.option(
    "--outcome", type=click.Choice(["S", "F", "E"], case_sensitive=False), help="Of all that state none."
)
@click.option("--cause", default="", help="With --outcome: why, such as arrived or wrong way.")
@click.option(
    "--outcomes",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="TABLE",
    help="With the columns episode and outcome, and any of cause, note and specimen.",
)
@click.option("--scene", help="Your own word for the set-up.")
@click.option("--specimen", default="", help="Of all that the table gives none.")
@click.option("--kind", type=click.Choice(["physical", "simulator"]), default="physical", show_default=True)
@source_options
@operator_option
@workspace_option
@json_option
def import_as_trials(
    path: Path,
    candidate: str,
    outcome: "Outcome | None",
    cause: str,
    outcomes: Path | None,
    scene: str | None,
    specimen: str,
    kind: "Kind",
    operator: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Store recordings made elsewhere as trials that `evolve` learns from.

    PATH is anything that `data import` reads.
    """
    if (outcome and outcomes) or (cause and not outcome):
        raise click.UsageError("Give --outcome [--cause TEXT], or --outcomes TABLE.")
    from endorsi.data import trial_import
    from endorsi.data.outcomes import Verdict

    workspace, verdict = open_workspace(), Verdict(outcome, cause, specimen=specimen)
    account = trial_import.Account(candidate, kind, scene, verdict, outcomes, operator)
    done = trial_import.import_as_trials(workspace, source_of(workspace, path, options), account)
    lines = [
        *remarks(done.notices, done.findings),
        *(f"{trial.id}  {trial.outcome or '-'}  {trial.source}" for trial in done.trials),
        f"Trials imported: {len(done.trials)}.",
    ]
    show(as_json, done, "\n".join(lines))


@click.command("list")
@workspace_option
@json_option
def list_(as_json: bool) -> None:
    """List the datasets, oldest first."""
    from endorsi.evidence.datasets import dataset_names, load_dataset

    workspace = open_workspace()
    header = ["name", "task", "platform", "source", "episodes", "frames"]
    rows = []
    for name in dataset_names(workspace):
        made = load_dataset(workspace, name).manifest
        frames = sum(episode.frames for episode in made.episodes)
        rows.append([name, made.task, made.platform, made.source, len(made.episodes), frames])
    show(as_json, [dict(zip(header, row, strict=True)) for row in rows], table(header, rows))


@click.command()
@click.argument("name")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--trials", is_flag=True, help="NAME is a candidate, `teleop` or a trial's id: export those trials."
)
@click.option("--format", "version", type=click.Choice(["v3.0", "v2.1"]), default="v3.0", show_default=True)
@workspace_option
@json_option
def export(name: str, folder: Path, trials: bool, version: str, as_json: bool) -> None:
    """Write a dataset, or trials, as a LeRobot dataset in DIR."""
    from endorsi.data.exporting import export_dataset, export_trials

    done = (export_trials if trials else export_dataset)(open_workspace(), name, folder.resolve(), version)
    lines = [f"Left out trial {trial}, which has no unbroken run of frames." for trial in done.left_out]
    lines += [f"Protocol {protocol} is blinded, so its trials are withheld." for protocol in done.blinded]
    lines.append(f"Wrote {folder} as LeRobot {version} (episodes: {done.episodes}, frames: {done.frames}).")
    show(as_json, done, "\n".join(lines))


@click.command()
@click.argument("name")
@workspace_option
@json_option
def audit(name: str, as_json: bool) -> None:
    """Check a dataset's timing, ranges, pictures and directions."""
    from endorsi.data import audit as auditing
    from endorsi.evidence.datasets import load_dataset, read_all_episodes

    workspace = open_workspace()
    dataset = load_dataset(workspace, name)
    result = auditing.audit(dataset, read_all_episodes(workspace, dataset, "audit"))
    show(as_json, result, result.describe())
