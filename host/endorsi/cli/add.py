"""`candidate add`."""

from pathlib import Path
from typing import Any

import click

from endorsi.cli.options import FiniteRange, json_option, numbers, open_workspace, show, workspace_option


def _roles(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _port_names(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("give the graph's name and ours, such as qpos=position.")
    return {theirs: ours for theirs, _, ours in (pair.rpartition("=") for pair in pairs)}


@click.command()
@click.argument("source", metavar="FILE.onnx|CHECKPOINT", type=click.Path(exists=True, path_type=Path))
@click.option("--name", required=True, help="The candidate's name.")
@click.option("--rig", help="Its commands are in this rig's axes and motor units.")
@click.option("--dataset", help="Or in this dataset's.  [default: m1, m3 and m4 of whichever rig runs it]")
@click.option(
    "--lerobot-python",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    envvar="LEROBOT_PYTHON",
    help="For a LeRobot checkpoint: the Python of LeRobot's environment.",
)
@click.option(
    "--port", "ports", multiple=True, metavar="THEIRS=OURS", callback=_port_names, help="What a port is."
)
@click.option("--pixels", type=click.Choice(["0..255", "0..1", "-1..1", "imagenet"]), help="Their range.")
@click.option("--pixel-mean", type=numbers, metavar="R,G,B", help="Then taken off each pixel.")
@click.option("--pixel-std", type=numbers, metavar="R,G,B", help="Then divides each pixel.")
@click.option("--bgr", is_flag=True, help="It learned from OpenCV's order of colours.")
@click.option("--size", type=click.IntRange(1, 4096), nargs=2, metavar="W H", help="If it leaves that open.")
@click.option("--axes", type=_roles, metavar="ROLE,...", help="Their order, if not the robot's.")
@click.option("--command-scale", type=numbers, metavar="X,...", help="To motor units.")
@click.option("--command-offset", type=numbers, metavar="X,...", help="Then added.")
@click.option("--chunk-steps", type=click.IntRange(1, 10_000), help="If its chunk is one flat row.")
@click.option("--rate-hz", type=FiniteRange(0.1, 1000), default=20, show_default=True, help="Of its steps.")
@workspace_option
@json_option
def add(
    source: Path,
    name: str,
    rig: str | None,
    dataset: str | None,
    lerobot_python: Path | None,
    as_json: bool,
    **conventions: Any,
) -> None:
    """Freeze a policy made elsewhere, adapting it if need be. It gets a neutral profile."""
    if rig and dataset:
        raise click.UsageError("name the robot once: with --rig, or with --dataset.")

    from endorsi.evidence.candidates import Manifest
    from endorsi.robot.rigs import load_rig
    from endorsi.training.adding import add_checkpoint, add_graph
    from endorsi.training.foreign import Conventions

    workspace = open_workspace()
    robot = load_rig(workspace, rig).robot if rig else None
    if dataset:
        from endorsi.evidence.datasets import load_dataset

        robot = load_dataset(workspace, dataset).manifest.robot
    manifest = Manifest(name=name, robot=robot)
    if not source.is_dir():
        candidate = add_graph(workspace, source, manifest, Conventions(**conventions))
    elif lerobot_python:
        candidate = add_checkpoint(workspace, source, lerobot_python, manifest, Conventions(**conventions))
    else:
        raise click.UsageError(f"{source} is a folder. For a LeRobot checkpoint, give --lerobot-python.")
    details = candidate.manifest.details
    lines = [*details.get("adapted", ()), f"Froze {name} as {candidate.digest}"]
    if "parity_units" in details:
        lines.insert(0, f"The graph differs from LeRobot's policy by {details['parity_units']:.1e} at most.")
    show(as_json, {"name": name, "digest": candidate.digest, **details}, "\n".join(lines))
