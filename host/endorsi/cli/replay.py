"""`candidate replay`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from endorsi.cli.options import (
    json_option,
    open_workspace,
    provider_option,
    rectangle,
    show,
    table,
    workspace_option,
)

if TYPE_CHECKING:
    from endorsi.runtime.planner import Provider


@click.command()
@click.argument("name")
@click.argument("source", metavar="VIDEO|TRIAL", type=click.Path(path_type=Path))
@click.option("--crop", type=rectangle, metavar="L,T,W,H", help="In pixels.  [default: the central square]")
@click.option(
    "--overlay",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="OUT.mp4",
    help="Write the frames with their commands drawn on.",
)
@click.option("--seed", type=click.IntRange(0, 2**32), default=0, help="Of a policy that samples.")
@provider_option
@workspace_option
@json_option
def replay(
    name: str,
    source: Path,
    crop: tuple[int, int, int, int] | None,
    overlay: Path | None,
    seed: int,
    provider: "Provider",
    as_json: bool,
) -> None:
    """Show what NAME would command on each frame of a video or a trial. Nothing moves."""
    import numpy as np

    from endorsi.evidence.candidates import load_candidate
    from endorsi.progress import progress
    from endorsi.runtime.planner import Planner
    from endorsi.training.footage import find_footage
    from endorsi.training.open_loop import commands, spoken_robot
    from endorsi.training.overlay import overlaid
    from endorsi_core import STILL_UNITS

    workspace = open_workspace()
    candidate = load_candidate(workspace, name)
    footage = find_footage(workspace, source).cropped(crop)
    robot = spoken_robot(candidate.manifest, footage)
    answers = commands(Planner.load(candidate, provider), candidate.manifest, footage, seed)
    if overlay:
        answers = overlaid(answers, footage.times_s, robot, overlay)
    given = np.array([command for _, command in progress(answers, "Replaying", len(footage), "frame")])
    rows = [
        [
            axis.name,
            *(f"{value:.1f}" for value in (own.min(), own.mean(), own.max())),
            *(f"{np.mean(sign * own >= STILL_UNITS):.0%}" for sign in (1, -1)),
        ]
        for axis, own in zip(robot.axes, given.T, strict=True)
    ]
    text = f"{candidate.name} on {len(given)} frames, in motor units:\n"
    text += table(["axis", "least", "mean", "most", "frames above 0", "below 0"], rows)
    value = {"axes": robot.names, "roles": robot.roles, "times_s": footage.times_s, "commands": given}
    show(as_json, {"candidate": candidate.name, **value}, text)
