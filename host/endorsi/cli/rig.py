"""The `rig` group, with `list`, `new`, `preview` and `checkerboard`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from endorsi.cli.calibrate import calibrate, lens
from endorsi.cli.cart_options import rig_option
from endorsi.cli.options import (
    PLATFORMS,
    json_option,
    open_workspace,
    show,
    workspace_folder,
    workspace_option,
)
from endorsi.errors import Refusal

if TYPE_CHECKING:
    from endorsi.evidence.workspace import Workspace
    from endorsi.robot.rig_files import RigKeys

file_type = click.Path(dir_okay=False, path_type=Path)


@click.group(commands=[calibrate, lens])
@workspace_option
def rig() -> None:
    """Set up and calibrate a rig."""


@rig.command("list")
@workspace_option
@json_option
def list_(as_json: bool) -> None:
    """List this machine's cameras and serial ports by stable path, and the workspace's rigs."""
    from endorsi.drivers.discovery import cameras, ports
    from endorsi.evidence.workspace import MARKER
    from endorsi.robot.rigs import rig_names

    devices = {"cameras": cameras(), "ports": ports()}
    rigs = rig_names(open_workspace()) if (workspace_folder() / MARKER).exists() else []
    lines = []
    for kind, found in devices.items():
        lines += [
            kind.title(),
            *([f"  {each.path}  (now {each.node})" for each in found] or ["  none found"]),
        ]
    lines += ["Rigs", f"  {', '.join(rigs) or 'no workspace'}"]
    show(as_json, {**devices, "rigs": rigs}, "\n".join(lines))


@rig.command()
@click.argument("name")
@click.option(
    "--platform",
    type=click.Choice(PLATFORMS, case_sensitive=False),
    help="The preset for rates and limits. The serial board needs one.",
)
@click.option("--port", help="The serial board's port.")
@click.option("--class", "class_", metavar="MODULE:NAME", help="Or: the Python class that drives your robot.")
@click.option("--env", metavar="MODULE:ID", help="Or: a Gymnasium environment.")
@click.option(
    "--driver", type=click.Choice(["serial", "python", "gym"]), help="[default: by --port, --class or --env]"
)
@click.option(
    "--axes", metavar="ROLE,ROLE", help="Of insert, bend_up, bend_left and roll.  [default: the first three]"
)
@click.option("--camera", help="A camera device, or a video file.")
@click.option("--size", type=(int, int), metavar="WIDTH HEIGHT", help="[default: the largest, up to full HD]")
@click.option(
    "--crop", type=(int,) * 4, metavar="LEFT TOP WIDTH HEIGHT", help="[default: the central square]"
)
@click.option("--rotation", type=click.Choice([0, 90, 180, 270]), help="Clockwise, after the crop.")
@click.option("--mirror", is_flag=True, help="Left to right, after the rotation.")
@workspace_option
@json_option
def new(
    name: str,
    driver: str | None,
    port: str | None,
    class_: str | None,
    env: str | None,
    axes: str | None,
    camera: str | None,
    size: tuple[int, int] | None,
    as_json: bool,
    **others: Any,
) -> None:
    """Write a rig file. A name such as /dev/video0 is replaced by its stable path."""
    from endorsi.drivers.discovery import ports, stable_path
    from endorsi.robot.rig_files import new_rig
    from endorsi.robot.rigs import rig_path

    workspace = open_workspace()
    keys = others | {
        "driver": driver or (env and "gym") or (class_ and "python"),
        "port": port and stable_path(port, ports()),
        "class": class_,
        "env": env,
        "axes": axes and axes.replace(",", " ").split(),
        **_camera_keys(workspace, camera, size),
    }
    made = new_rig(workspace, name, {key: value for key, value in keys.items() if value})
    show(as_json, made, f"Wrote {rig_path(workspace, name)}. Next: endorsi rig preview --rig {name} view.png")


def _camera_keys(workspace: "Workspace", camera: str | None, size: tuple[int, int] | None) -> "RigKeys":
    from endorsi.drivers.discovery import cameras, stable_path
    from endorsi.drivers.v4l2 import choose_mode
    from endorsi.robot.rig_files import capture_keys

    if camera and Path(camera).is_char_device():
        return {"camera": stable_path(camera, cameras()), **capture_keys(choose_mode(Path(camera), size))}
    if size:
        raise Refusal("--size chooses among a camera's modes. Plug it in, and name it with --camera.")
    if camera:
        if not Path(camera).is_file():
            raise Refusal(f"{camera} is no camera or video file. Plug it in, so that its mode can be chosen.")
        # A rig file's relative paths start from the workspace, so they hold in a copy of it too.
        video = Path(camera).resolve()
        camera = str(video.relative_to(workspace.root) if video.is_relative_to(workspace.root) else video)
    return {"camera": camera}


@rig.command()
@click.argument("file", type=file_type)
@rig_option
@workspace_option
def preview(file: Path, rig_name: str) -> None:
    """Save the 400 x 400 picture that a policy would see, as a new PNG file."""
    import cv2

    from endorsi.cli.cart import camera_frames
    from endorsi.robot.rigs import load_rig

    workspace = open_workspace()
    _check_new(file, "png")
    with camera_frames(workspace, load_rig(workspace, rig_name), 5) as frames:
        _, encoded = cv2.imencode(".png", cv2.cvtColor(next(frames), cv2.COLOR_RGB2BGR))
    _write(file, encoded.tobytes())


@rig.command()
@click.argument("file", type=file_type)
def checkerboard(file: Path) -> None:
    """Write the checkerboard for `rig lens`, as a new SVG file to print."""
    from endorsi.calibration.lens import checkerboard_svg

    _check_new(file, "svg")
    _write(file, checkerboard_svg().encode())


def _check_new(file: Path, kind: str) -> None:
    if file.suffix.lower() != f".{kind}":
        raise Refusal(f"the picture is written as {kind.upper()}, so {file} must end in .{kind}.")
    if file.exists():
        raise Refusal(f"{file} exists. Remove it, or choose another name.")


def _write(file: Path, content: bytes) -> None:
    from endorsi.evidence.files import new_file

    with new_file(file) as path:
        path.write_bytes(content)
    click.echo(f"Wrote {file}.")
