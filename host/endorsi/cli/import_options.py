"""The options that say how to read a lab's recordings, for `data import` and `trials import`."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from endorsi.cli.options import PLATFORMS, FiniteRange, rectangle, together

if TYPE_CHECKING:
    from endorsi.data.framing import Framing
    from endorsi.data.sources import Source
    from endorsi.evidence.workspace import Workspace


ROLES = ("insert", "bend_up", "bend_left", "roll")
# Options that mean something for trials too.
FRAMING_KEYS = ("platform", "crop", "rotation", "mirror")


def _names(_: click.Context, __: click.Parameter, text: str | None) -> tuple[str, ...]:
    names = () if text is None else tuple(name.strip() for name in text.split(","))
    if not all(names):
        raise click.BadParameter("give names with commas between them, such as feed,pitch,yaw.")
    return names


def _roles(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[str, ...] | None:
    roles = _names(context, parameter, text)
    if len(set(roles) & set(ROLES)) < len(roles):
        raise click.BadParameter(f"give any of {', '.join(ROLES)}, each once.")
    return roles or None


def _sensors(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> dict[str, Any]:
    sensors = {}
    for text in texts:
        name, _, columns = (part.strip() for part in text.partition("="))
        if not re.fullmatch("[A-Za-z][A-Za-z0-9_]{0,31}", name) or name in sensors:
            raise click.BadParameter("give each sensor a short name and its columns, such as force=fx,fy,fz.")
        sensors[name] = _names(context, parameter, columns or name)
    return sensors


def _columns(name: str, help: str, metavar: str = "A,B,C") -> Any:
    return click.option(name, metavar=metavar, callback=_names, help=help)


source_options = together(
    click.option(
        "--rig", help="The rig whose robot made them. It gives the axes, units, sensors and framing."
    ),
    click.option(
        "--platform",
        type=click.Choice(PLATFORMS, case_sensitive=False),
        help="Whose motor units, without --rig.  [default: the source's, or er2]",
    ),
    click.option(
        "--axes", metavar="ROLES", callback=_roles, help="Without --rig, such as insert,bend_up,roll."
    ),
    _columns("--actions", "The columns, keys or topics of the axes. -A negates one, and 0.5*A scales it."),
    click.option("--camera", metavar="KEY", help="The scope's key or topic, or a pattern of image names."),
    click.option(
        "--sensor",
        "sensors",
        metavar="NAME=A,B",
        multiple=True,
        callback=_sensors,
        help="Keep these columns. Repeatable.",
    ),
    _columns("--position", "Each axis's measured position, in mm or degrees."),
    _columns("--hint", "Which opening to take.", "UP,LEFT"),
    _columns("--intervention", "Whether a person had taken over.", "COLUMN"),
    _columns("--time", "The time column; or SEC,NSEC; or none.  [default: timestamp]", "COLUMN"),
    click.option(
        "--time-unit",
        type=click.Choice(["s", "ms", "us", "ns", "min", "days"]),
        help="[default: from the log]",
    ),
    click.option(
        "--rate",
        type=FiniteRange(0.5, 1000),
        help="Frames a second, where nothing times each frame.",
    ),
    click.option(
        "--offset", type=FiniteRange(-86_400, 86_400), help="Seconds from the first frame to the first row."
    ),
    click.option("--trim", is_flag=True, help="Keep what frames and rows of different lengths share."),
    click.option(
        "--crop", metavar="L,T,W,H", type=rectangle, help="In pixels.  [default: the scope's picture]"
    ),
    click.option(
        "--rotation", type=click.Choice([0, 90, 180, 270]), default=0, help="Clockwise, after the crop."
    ),
    click.option("--mirror", is_flag=True, help="Left to right, after the rotation."),
    click.option(
        "--turn-actions/--keep-actions",
        default=None,
        help="Whether the actions turn with the picture.  [default: kept, if the picture bears them out]",
    ),
    click.option(
        "--white",
        type=FiniteRange(0, min_open=True),
        help="The value of white in pictures of over 8 bits.",
    ),
    click.option("--bgr", is_flag=True, help="The pictures have red and blue exchanged."),
)


def framing_of(options: Mapping[str, Any]) -> "Framing":
    from endorsi.data.framing import Framing

    return Framing(*(options[key] for key in ("crop", "rotation", "mirror", "white", "bgr")))


def source_of(workspace: "Workspace", path: Path, options: Mapping[str, Any]) -> "Source":
    if options["rig"] and any(options[key] for key in (*FRAMING_KEYS, "axes")):
        raise click.UsageError("--rig replaces --platform, --axes, --crop, --rotation and --mirror.")
    from endorsi.data.reading import Reading
    from endorsi.data.sources import Source
    from endorsi.evidence.episodes import HINT, INTERVENTION, POSITION, SENSOR_PREFIX
    from endorsi.robot.rigs import load_rig

    columns = {name: options[name] for name in (POSITION, HINT, INTERVENTION) if options[name]}
    reading = Reading(
        actions=options["actions"],
        camera=options["camera"],
        time=options["time"],
        time_unit=options["time_unit"],
        rate_hz=options["rate"],
        offset_s=options["offset"],
        trim=options["trim"],
        columns=columns | {SENSOR_PREFIX + name: names for name, names in options["sensors"].items()},
    )
    rig = load_rig(workspace, options["rig"]) if options["rig"] else None
    return Source(
        path, reading, framing_of(options), rig, options["platform"], options["axes"], options["turn_actions"]
    )


def remarks(notices: list[str], findings: list[str]) -> list[str]:
    return [*(f"Notice: {text}." for text in notices), *(f"Warning: {text}." for text in findings)]
