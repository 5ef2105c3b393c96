"""An operator's session as the page shows it."""

from endorsi.console.health import board_gauge, planner_gauge, sensor_gauges, tick_gauge
from endorsi.console.messages import Briefing, Health, Live, ShownAxis
from endorsi.console.picture import Picture
from endorsi.console.queues import NextTrial
from endorsi.console.session import OperatorSession
from endorsi.evidence.trials import FAILURE_CAUSES
from endorsi.runtime.readiness import hears_board
from endorsi_core import Reason

USUAL_RULE = "Success: the task is done, with no harmful contact."
POSE_UNKNOWN = "The scope's pose is not known. Straighten it and bring it to its start, by eye."
ANSWERS = "Hold H to bring it back or, if you have reset it by hand, press R again."


def briefing(session: OperatorSession) -> Briefing:
    cart, progress = session.cart, session.progress
    attempt = session.armed if cart.status().trial_id else session.due
    limits = cart.rig.limits
    if attempt and attempt.candidate and not progress.blinded:
        limits = limits.within(attempt.candidate.manifest.limits)
    return Briefing(
        rig=cart.rig.name,
        kind=cart.kind,
        simulated=cart.resets_itself,
        axes=[ShownAxis(axis.role, axis.name, axis.max_command) for axis in cart.rig.robot.axes],
        time_limit_s=limits.trial_s,
        by_hand=attempt is not None and attempt.candidate is None,
        check_uses_attempt=bool(session.due and session.trials.setup_check(session.due).candidate),
        setting=_setting(session, attempt),
        rule=f"Success: {cart.rule}" if cart.rule else USUAL_RULE,
        causes=FAILURE_CAUSES,
        progress=progress,
    )


def live(session: OperatorSession, picture: Picture, control: bool) -> Live:
    cart, phase = session.cart, session.phase
    status = cart.status()
    loop = status.loop
    heard = hears_board(loop)
    attempt = session.armed if status.trial_id else None
    steered = bool(attempt and attempt.candidate)
    # A candidate's numbers are as good as its name.
    hidden = steered and session.progress.blinded
    withheld = ""
    if hidden:
        withheld = "Hidden while blinded."
    elif not (heard and cart.pose_known):
        withheld = "The pose is not known."
    return Live(
        phase=phase,
        control=control,
        motors="unknown" if not heard else "armed" if loop.armed else "off",
        by_hand=not steered,
        person=status.intervening,
        setup_check=bool(attempt and attempt.conditions.setup_check),
        last_trial=session.last_trial,
        notice=_notice(session),
        obstacle=obstacle(session, picture),
        elapsed_s=status.elapsed_s if attempt else 0.0,
        proposed=status.proposed.tolist() if steered and loop.armed and not hidden else None,
        executed=cart.rig.robot.by_axis(loop.reported).tolist() if heard and not hidden else None,
        position=None if withheld else status.position.tolist(),
        withheld=withheld,
        hint=status.hint if attempt else (0, 0),
        sensors=sensor_gauges(cart.rig, status.sensors),
        health=Health(
            camera=picture.gauge(),
            planner=planner_gauge(status, session.loaded, session.progress.blinded),
            tick=tick_gauge(loop),
            board=board_gauge(loop),
        ),
    )


def obstacle(session: OperatorSession, picture: Picture) -> str:
    """Why arming is not possible now. It needs a live picture, and a board that reports a zero command."""
    loop = session.cart.status().loop
    if loop.status is None or not hears_board(loop):
        return Reason.BOARD_SILENT.sentence
    return picture.obstacle or ("the board does not report zero yet." if any(loop.status.outputs) else "")


def _notice(session: OperatorSession) -> str:
    if session.phase != "reset":
        return session.notice
    if question := session.question:
        return f"{question} {ANSWERS}"
    return " ".join(filter(None, [session.notice, "" if session.cart.pose_known else POSE_UNKNOWN]))


def _setting(session: OperatorSession, attempt: NextTrial | None) -> str:
    cart = session.cart
    conditions = attempt.conditions if attempt else cart.conditions
    staged = cart.conditions if cart.resets_itself else conditions
    named = {
        "scene": f"{staged.scene or 'not named'} {staged.settings}".strip(),
        "specimen": conditions.specimen,
        "condition": None if session.progress.blinded else conditions.condition,
    }
    return " · ".join(f"{key.capitalize()} {value}" for key, value in named.items() if value)
