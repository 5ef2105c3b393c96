"""`rig calibrate` and `rig lens`."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from endorsi.cli.cart_options import rig_option, set_option, twin_seed_option
from endorsi.cli.options import FiniteRange, json_option, open_workspace, show, table, workspace_option
from endorsi.errors import Refusal

if TYPE_CHECKING:
    from endorsi.calibration.eyes import Eye
    from endorsi.calibration.strokes import Jogger
    from endorsi.cli.cart import Staging
    from endorsi.evidence.workspace import Workspace
    from endorsi.robot.rig_files import RigKeys
    from endorsi.robot.rigs import Rig

MOTORS = ["M1", "M2", "M3", "M4"]
RATE_UNITS = {"feed_mm_s": "mm/s", "bend_deg_s": "deg/s"}
rate_type = FiniteRange(0.002, 100)
yes_option = click.option("--yes", is_flag=True, help="Do not ask.")


@click.command()
@rig_option
@click.option(
    "--target-mm",
    type=FiniteRange(1, 100),
    help="The diameter of a dark, round opening that the scope faces.  [default: the file's aperture_mm]",
)
@click.option("--no-target", is_flag=True, help="Follow the scene instead, as inside anatomy.")
@click.option("--feed-mm-s", type=rate_type, help="With no target: the insertion's rate for one motor unit.")
@click.option("--bend-deg-s", type=rate_type, help="With no target: the bending's rate for one motor unit.")
@click.option("--operator", help="Who watches.  [default: the login name]")
@click.option("--scene", help="Twin: where the scope stands.  [default: plate]")
@click.option("--reverse", multiple=True, type=click.Choice(MOTORS, False), help="Twin: reverse this motor.")
@click.option("--swap", is_flag=True, help="Twin: swap the bending motors.")
@set_option
@twin_seed_option
@yes_option
@workspace_option
@json_option
def calibrate(
    rig_name: str,
    target_mm: float | None,
    no_target: bool,
    operator: str | None,
    scene: str | None,
    reverse: tuple[str, ...],
    swap: bool,
    settings: tuple[str, ...],
    seed: int,
    yes: bool,
    as_json: bool,
    **rates: float | None,
) -> None:
    """Jog each motor, measure its sign, rate, backlash and delay, and record the sign check."""
    from msgspec.structs import replace

    from endorsi.calibration import routine
    from endorsi.cli.cart import Staging
    from endorsi.drivers.opening import load_declared_rig
    from endorsi.evidence.authorisations import record_sign_check
    from endorsi.evidence.ledger import login_name
    from endorsi.evidence.trials import Conditions
    from endorsi.robot.rig_files import stated_geometry

    workspace = open_workspace()
    loaded = load_declared_rig(workspace, rig_name)
    who = operator or login_name()
    if (reverse or swap or scene) and not loaded.is_twin:
        raise Refusal(f"--scene, --reverse and --swap change the twin, not rig {rig_name}. Leave them out.")
    if target_mm and no_target:
        raise Refusal("--target-mm and --no-target contradict each other. Give one.")
    stated = stated_geometry(workspace, loaded)
    if not (no_target or target_mm) and ("aperture_mm" in stated or (loaded.is_twin and not scene)):
        target_mm = loaded.geometry.aperture_mm
    eye = _eye(loaded, target_mm)
    unseen = routine.unseen_rates(loaded, eye)
    given = _given_rates(loaded, rates, unseen, stated, yes)
    wiring = replace(loaded, signs=tuple(-1 if name in reverse else 1 for name in MOTORS), swap_bending=swap)
    staging = Staging(Conditions(scene=scene), settings, seed, wiring if loaded.is_twin else None)
    geometry = replace(loaded.geometry, **given)
    with _jogger(workspace, replace(loaded, geometry=geometry), staging, eye, yes) as jogger:
        # However this ends, what it sees may contradict the earlier check, so that one lapses now.
        record_sign_check(workspace, loaded, "a calibration began", who, passed=False)
        found = routine.calibrate(jogger, eye, lambda name: _say(f"Moving {name}"))
    rows = [(motor.name, motor.moves, motor.rate, motor.backlash, motor.delay_ms) for motor in found.motors]
    _say(table(["motor", "+ moves", "mm/s or deg/s per unit", "backlash, mm or rad", "delay, ms"], rows))
    for key in unseen:
        source = "as you gave it" if key in given or key in stated else "the default"
        _say(
            f"The picture has no scale, so {key} is not measured: it is {getattr(geometry, key):g}, {source}."
        )
    keys = {**found.rig_keys(), **{f"geometry.{key}": value for key, value in given.items()}}
    # Travel limits rest on the rates, so signs that agree are not enough.
    written = _offer(workspace, loaded, keys, yes)
    checked = written is not None and found.agrees_with(written)
    if written and checked:
        connected = replace(
            written,
            declared_physical=loaded.declared_physical,
            declared_board=jogger.motors.rig.declared_board,
        )
        record_sign_check(workspace, connected, found, who)
    verdict = (
        "The sign check is recorded." if checked else "The rig has other values, and no valid sign check."
    )
    show(as_json, asdict(found) | {"not_measured": unseen, "sign_check": checked}, verdict)


@click.command()
@rig_option
@click.option(
    "--corners", type=(click.IntRange(3, 30),) * 2, default=(9, 6), help="Inner ones.  [default: 9 6]"
)
@click.option("--views", type=click.IntRange(6, 100), default=20, show_default=True, help="How many to take.")
@click.option("--seconds", type=click.IntRange(1, 600), default=90, show_default=True, help="At most.")
@yes_option
@workspace_option
@json_option
def lens(rig_name: str, corners: tuple[int, int], views: int, seconds: int, yes: bool, as_json: bool) -> None:
    """Measure the field of view and the distortion from a printed checkerboard. No motor moves."""
    from itertools import islice

    from endorsi.calibration.lens import distinct_views, fit_lens
    from endorsi.cli.cart import camera_frames
    from endorsi.progress import progress
    from endorsi.robot.rigs import load_rig

    workspace = open_workspace()
    loaded = load_rig(workspace, rig_name)
    if loaded.is_twin:
        raise Refusal(
            "the twin has no checkerboard, and its lens is known. Name a rig with a camera or a video."
        )
    _say("Move the checkerboard slowly about the whole picture, tilting it several ways.")
    with camera_frames(workspace, loaded, seconds) as frames:
        found = fit_lens(
            list(progress(islice(distinct_views(frames, corners), views), "Views", views)), corners
        )
    _offer(workspace, loaded, {"lens.fov_deg": found.fov_deg, "lens.distortion": found.distortion}, yes)
    right, down = found.off_centre_px
    text = f"{found.views} views fit to {found.error_px} px. The optical axis is {right} px right of centre"
    show(as_json, found, f"{text} and {down} px below it; move `crop` if that is over 10.")


def _eye(rig: "Rig", target_mm: float | None) -> "Eye":
    from endorsi.calibration.eyes import SceneEye, TargetEye

    return TargetEye(rig, target_mm) if target_mm else SceneEye()


def _given_rates(
    rig: "Rig", options: dict[str, float | None], unseen: list[str], stated: set[str], yes: bool
) -> dict[str, float]:
    """The rates that the user gives. Real motors' travel limits must not rest on the twin's defaults."""
    given = {key: value for key, value in options.items() if value}
    for key, unit in RATE_UNITS.items():
        option = f"--{key.replace('_', '-')}"
        if key in given and key not in unseen:
            raise Refusal(
                f"{key} is measured at a target, or this robot has no such axis. Leave {option} out."
            )
        if key in unseen and key not in {*given, *stated} and rig.is_physical:
            lack = (
                f"with no target of known size, the picture cannot show {key}: the {unit} of one motor unit"
            )
            if yes:
                raise Refusal(f"{lack}. Give {option}, or face a target and give --target-mm.")
            _say(f"{lack[0].upper()}{lack[1:]}. docs/calibration.md says how to measure it by hand.")
            given[key] = click.prompt(key, type=rate_type, err=True)
    return given


@contextmanager
def _jogger(
    workspace: "Workspace", rig: "Rig", staging: "Staging", eye: "Eye", yes: bool
) -> Iterator["Jogger"]:
    if rig.is_twin or rig.env:
        from endorsi.calibration.virtual import VirtualJogger
        from endorsi.twin.seeds import Seeds
        from endorsi.twin.simulators import find_simulator, parse_settings

        simulator = find_simulator(rig, staging.conditions.scene, parse_settings(staging.settings), workspace)
        seed = simulator.reset_seed(Seeds("preflight", staging.seed, 1).numbers()[0])
        simulation = simulator.open(judged=False)
        with closing(simulation.env):
            yield VirtualJogger(simulation, seed, staging.wired_as)
        return
    from endorsi.cli.cart import open_cart
    from endorsi.console.jogger import CartJogger
    from endorsi.console.terminal import open_keyboard

    with open_cart(workspace, rig, staging) as cart:
        _say(f"{eye.set_up}\nEach motor will move a little, for about 10 s. Any key stops them.")
        if not yes:
            click.confirm("Start?", abort=True, err=True)
        watched = cart.rig.is_physical or sys.stdin.isatty()
        with open_keyboard(cart) if watched else nullcontext() as keyboard:
            yield CartJogger(cart, keyboard)


def _offer(workspace: "Workspace", loaded: "Rig", keys: "RigKeys", yes: bool) -> "Rig | None":
    """The rig as it was written, unless the user declines. The twin has no file, and stays as it is."""
    from endorsi.robot.rig_files import as_toml, update_rig

    _say(f"\n{as_toml(keys)}")
    if loaded.is_twin:
        return loaded
    question = f"Write these to rig {loaded.name}? Its authorisations will have to be given again."
    return (
        update_rig(workspace, loaded.name, keys) if yes or click.confirm(question, True, err=True) else None
    )


def _say(text: str) -> None:
    click.echo(text, err=True)
