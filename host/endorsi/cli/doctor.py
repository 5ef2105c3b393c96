"""`doctor`."""

import sys

import click

from endorsi.cli.cart_options import rig_option
from endorsi.cli.options import FiniteRange, json_option, open_workspace, show, workspace_option


@click.command()
@rig_option
@click.option("--seconds", type=FiniteRange(0.5, 600), default=2.0, show_default=True, help="Per check.")
@click.option(
    "--move", is_flag=True, help="Without asking, move a Python driver's robot to test that it stops."
)
@workspace_option
@json_option
def doctor(rig_name: str, seconds: float, move: bool, as_json: bool) -> None:
    """Check camera, board, timing, sensors, driver and ONNX provider. Nothing moves unless you agree."""
    from endorsi.cli.cart import Staging, driver_for, open_rig_camera
    from endorsi.drivers.doctor import check_camera, check_driver, check_link, check_provider
    from endorsi.robot.rigs import load_rig

    def allowed() -> bool:
        question = (
            "The scope will move slowly for up to 3 s, to test that it stops by itself. Is the tip free?"
        )
        return move or (sys.stdin.isatty() and click.confirm(question, err=True))

    workspace = open_workspace()
    rig = load_rig(workspace, rig_name)
    findings = [check_provider(), check_camera(open_rig_camera(workspace, rig), seconds)]
    findings += check_link(rig, seconds)
    if rig.sensors or rig.driver == "python":
        findings += check_driver(workspace, rig, driver_for(workspace, rig, Staging()), allowed)
    ok = all(finding.verdict != "FAILED" for finding in findings)
    lines = [f"{f.verdict:8}{f.check:12}{f.found}" + (f.advice and f"\n{'':20}{f.advice}") for f in findings]
    show(as_json, {"ok": ok, "checks": findings}, "\n".join(lines))
    if not ok:
        raise SystemExit(1)
