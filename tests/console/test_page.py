"""The page's keys and controls, in real Chromium. Time bounds are measured by benchmarks/console.py."""

import re

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from endorsi.calibration.lens import distinct_views
from endorsi.evidence.authorisations import Preflight, authorise, record_preflight
from endorsi.evidence.protocols import read_progress, schedule
from endorsi.evidence.recordings import open_recording
from endorsi.evidence.trials import list_trials
from endorsi.evidence.verify import verify
from endorsi.robot.rigs import twin_rig
from endorsi_core import BoardState, Fault
from tests.browser import browser, open_page  # noqa: F401
from tests.builders import add_candidate, wait_for
from tests.console.launching import launch
from tests.console.pages import HICCUPS, held_until, look, start_moving, undisturbed
from tests.drivers.toy import add_toy_rig

HIDE = """() => {
  Object.defineProperties(document, {hidden: {value: true}, visibilityState: {value: "hidden"}});
  document.dispatchEvent(new Event("visibilitychange"));
}"""
PLUG_IN_GAMEPAD = """() => {
  const buttons = Array.from({length: 17}, () => ({pressed: false}));
  window.pad = {mapping: "standard", axes: [0, 0, 0, 0], buttons};
  navigator.getGamepads = () => [null, window.pad];
}"""


def test_an_attempt_is_reset_armed_and_labelled_by_key(bench, sit):
    candidate = bench.candidate(instruction="Enter the opening.")
    record_preflight(bench.workspace, candidate, Preflight(warnings=("it stalls",)))
    operator = sit(bench.serve(candidate))
    page = operator.page
    expect(page.locator("aside")).to_contain_text("Enter the opening.")
    expect(page.locator("#preflight")).to_have_text("Pre-flight passed; it stalls")
    expect(page.locator("#left")).to_have_text("50")

    page.keyboard.press("Enter")
    page.keyboard.press("r")
    operator.until_phase("ready")
    assert bench.trials == [], "Enter armed before the reset was confirmed"

    def watch_then_label():
        wait_for(lambda: "+10.0" in page.inner_text("#commands") or not bench.moving)
        page.keyboard.press("s")

    undisturbed(bench, operator, watch_then_label)
    operator.until_phase("reset")
    trial = bench.trials[-1]
    assert (trial.outcome, trial.seal.stop, trial.operator) == ("S", "operator", "operator-1")
    expect(page.locator("#left")).to_have_text(str(50 - len(bench.trials)))
    expect(page.locator("#history button").last).to_have_text("S")
    assert verify(bench.workspace).ok


@pytest.mark.parametrize("how", ["Space", "Escape", "Control+Space", "button"])
def test_the_stop_works_wherever_the_focus_is_and_is_an_emergency(bench, sit, how):
    operator = sit(bench.serve(bench.candidate()))
    page = operator.page

    def stop():
        page.focus("#mark-S")
        page.click("#stop") if how == "button" else page.keyboard.press(how)

    undisturbed(bench, operator, stop)
    operator.until_phase("reset")
    assert bench.board.fault == Fault.ESTOP
    assert (bench.trials[-1].outcome, bench.trials[-1].seal.stop) == ("E", "emergency")


@pytest.mark.parametrize(
    "key", [{"key": "ы", "code": "KeyS"}, {"key": "Process", "code": "KeyS"}, {"key": "S"}]
)
def test_label_keys_work_on_other_layouts_and_with_caps_lock(bench, sit, key):
    operator = sit(bench.serve(bench.candidate()))
    operator.arm()
    operator.page.dispatch_event("body", "keydown", key)
    operator.until_phase("reset")
    assert bench.trials[-1].outcome == "S"


def test_typing_never_arms(bench, sit):
    operator = sit(bench.serve(bench.candidate()))
    page, keyboard = operator.page, operator.page.keyboard
    for text in ("tip hit the rim", "error", "far", "ok", "rim"):
        keyboard.type(f"{text}\n", delay=60)
    keyboard.press("r")
    operator.until_phase("ready")
    keyboard.type("keeps drifting")
    expect(page.locator("#notice")).to_contain_text("looks like text")
    keyboard.type("\n\n", delay=60)
    operator.until_phase("reset")
    assert bench.trials == []

    # N opens the form at once, though the label is still being saved or a jog is still armed.
    operator.arm()
    keyboard.type("fn")
    keyboard.type("tip hit the rim")
    expect(page.locator("#amendment-title")).to_have_text("Attempt 1")
    keyboard.press("Enter")
    expect(page.locator("#amendment")).to_be_hidden()
    held_until(bench, lambda: keyboard.down("z"), lambda: keyboard.up("z"), np.any)
    keyboard.up("z")
    keyboard.type("n, or the wall\n")
    expect(page.locator("#last-note")).to_have_text("tip hit the rim, or the wall")
    assert [trial.outcome for trial in bench.trials] == ["F"]


def test_a_page_whose_picture_is_stale_sends_no_heartbeat(bench, sit):
    operator = sit(bench.serve(bench.candidate()))
    start_moving(bench, operator)
    operator.page.evaluate("() => { window.createImageBitmap = () => new Promise(() => {}); }")
    wait_for(lambda: bench.session.phase == "stopped" and not bench.moving, 10)
    expect(operator.page.locator("#veil")).to_be_visible()


@pytest.mark.parametrize("mishap", ["closed", "frozen", "hidden", "unfocused"])
def test_a_page_that_goes_away_stops_motion_and_leaves_the_trial_to_label(bench, sit, mishap):
    first = sit(bench.serve(bench.candidate()))
    start_moving(bench, first)
    if mishap == "closed":
        first.page.close()
    elif mishap == "frozen":
        debugger = first.page.context.new_cdp_session(first.page)
        debugger.send("Debugger.enable")
        debugger.send("Debugger.pause")
    else:
        first.page.evaluate(HIDE if mishap == "hidden" else "dispatchEvent(new Event('blur'))")
    wait_for(lambda: bench.session.phase == "stopped" and not bench.moving)
    assert bench.trials[-1].outcome is None

    if mishap == "frozen":
        debugger.send("Debugger.resume")
    second = sit(bench.url)
    if mishap != "closed":
        second.page.click("#claim")
    expect(second.page.locator("#mark-F")).to_be_visible()
    assert not bench.moving
    second.label("f")
    assert bench.trials[-1].seal.stop in HICCUPS
    assert bench.trials[-1].outcome == "F"


def test_a_second_tab_watches_and_stops_but_cannot_arm_or_label(bench, sit):
    operator = sit(bench.serve(bench.candidate()))
    watcher = sit(bench.url)
    expect(watcher.page.locator("#headline")).to_contain_text("Watching")
    expect(watcher.page.locator("#veil")).to_be_hidden()
    operator.page.keyboard.press("r")
    watcher.until_phase("ready")
    expect(watcher.page.locator("#arm")).to_be_hidden()

    trial = undisturbed(bench, operator, lambda: watcher.page.keyboard.press("s"))
    assert bench.board.fault == Fault.ESTOP
    assert trial.outcome is None
    expect(operator.page.locator("#notice")).to_contain_text("only watches made an emergency stop")
    operator.label("e")
    assert bench.trials[-1].outcome == "E"


def test_teleoperation_moves_only_while_keys_are_held_and_is_recorded(bench, sit):
    bench.wire("[limits]\nmax_insertion = 5\n")
    operator = sit(bench.serve())
    keyboard = operator.page.keyboard
    for _ in range(10):
        operator.arm()
        for key in ("a", "ArrowUp", "ArrowRight"):
            keyboard.down(key)
        wait_for(lambda: bench.board.outputs[:4].tolist() == [5, 5, 40, -40] or operator.phase == "stopped")
        for key in ("a", "ArrowUp", "ArrowRight"):
            keyboard.up(key)
        wait_for(lambda: not bench.moving)
        still_armed = bench.board.state == BoardState.ARMED and operator.phase == "running"
        operator.label("s")
        if still_armed:
            break
    trial = bench.trials[-1]
    ticks = open_recording(bench.workspace, trial.id).ticks
    assert still_armed
    assert (trial.arming.candidate, trial.outcome) == ("teleop", "S")
    assert ticks["limited"][ticks["intervention"], 0].max() == 5
    assert np.diff(ticks["limited"][:, 0]).max() <= 2


def test_a_held_control_takes_over_and_letting_go_hands_back_and_hints_are_recorded(bench, sit):
    operator = sit(bench.serve(bench.candidate()))
    page = operator.page
    page.evaluate(PLUG_IN_GAMEPAD)

    def until_outputs(*wanted):
        wait_for(lambda: bench.board.outputs[1:4].tolist() == list(wanted) or operator.phase != "running")

    def until_hint(*wanted):
        wait_for(lambda: bench.cart.status().hint == wanted or operator.phase != "running")
        page.wait_for_timeout(120)

    def intervene():
        page.keyboard.press("j")
        until_hint(0, 1)
        page.click("#picture", position={"x": 500, "y": 80})
        until_hint(1, -1)
        page.keyboard.down("ArrowLeft")
        until_outputs(0, 0, 40)
        wait_for(lambda: page.inner_text("#headline") != "Running")
        look(page, "takeover", "#headline")
        page.keyboard.up("ArrowLeft")
        until_outputs(10, 20, -30)
        page.evaluate("pad.buttons[4].pressed = true")
        until_outputs(0, 0, 0)
        page.evaluate("pad.buttons[4].pressed = false")
        until_outputs(10, 20, -30)
        page.keyboard.press("s" if operator.phase == "running" else "f")

    trial = undisturbed(bench, operator, intervene)
    operator.until_phase("reset")
    ticks = open_recording(bench.workspace, trial.id).ticks
    assert np.count_nonzero(np.diff(ticks["intervention"])) == 4
    assert {tuple(hint) for hint in ticks["hint"].tolist()} == {(0, 0), (0, 1), (1, -1)}
    expect(page.locator("#result")).to_contain_text("assisted")
    expect(page.locator("#others")).to_contain_text("assisted")
    expect(page.locator("#successes")).to_contain_text("0/")


def test_a_rolling_gymnasium_rig_has_its_own_keys_traces_sensor_and_verdict(bench, sit):
    rig = add_toy_rig(bench.workspace, "sensors.force = { unit = 'N', limit = 2 }")
    operator = sit(bench.serve_simulated(rig, "goal_mm=3", "steps=5000"))
    page = operator.page
    expect(page.locator(".axis p:first-child")).to_have_text(["Insert", "Roll"])
    expect(page.locator("#setting")).to_contain_text("goal_mm=3")
    expect(page.locator("#sensors")).to_contain_text("force0.00 N of 2")
    for _ in range(10):
        operator.arm()
        page.keyboard.down("ArrowLeft")
        page.hover("#drive-keys [value=a]")
        page.mouse.down()
        operator.until_phase("stopped")
        page.mouse.up()
        page.keyboard.up("ArrowLeft")
        if "judges it S (arrived)" in page.inner_text("#notice"):
            break
        operator.label("f")
    expect(page.locator("#travel")).to_contain_text(re.compile(r"[1-9]\d*° rolled left"))
    look(page, "rolling", "#sensors", "#travel", "#notice")
    operator.label("s")
    assert (bench.trials[-1].arming.kind, bench.trials[-1].cause) == ("simulator", "arrived")
    expect(page.locator("#successes")).to_contain_text("1/")


def test_between_attempts_held_keys_jog_and_bring_the_scope_home(bench, sit):
    operator = sit(bench.serve(bench.candidate()))
    keyboard = operator.page.keyboard
    for key, channel in (("a", 0), ("ArrowLeft", 3)):
        held_until(
            bench,
            lambda k=key: keyboard.down(k),
            lambda k=key: keyboard.up(k),
            lambda _, c=channel: bench.board.travel[c] > 3,
        )
        keyboard.up(key)
    held_until(
        bench,
        lambda: keyboard.down("h"),
        lambda: keyboard.up("h"),
        lambda _: np.abs(bench.board.travel).max() < 1.5,
    )
    keyboard.up("h")
    wait_for(lambda: bench.board.state != BoardState.ARMED)
    assert bench.trials == []


def test_nothing_that_swallows_a_keys_release_leaves_it_held(bench, sit):
    page = sit(bench.serve()).page
    opens_menu = "node => node.dispatchEvent(new Event('contextmenu', {bubbles: true, cancelable: true}))"
    assert not page.locator("#picture").evaluate(opens_menu)

    held_until(bench, lambda: page.keyboard.down("z"), lambda: page.keyboard.up("z"), np.any)
    page.keyboard.press("Meta")
    assert page.evaluate("import('./controls.js').then(({ held }) => held())") == {}


def test_a_gamepad_moves_only_under_its_held_button_and_has_a_stop(bench, sit):
    page = sit(bench.serve()).page
    page.evaluate(PLUG_IN_GAMEPAD)
    page.evaluate("pad.axes[3] = -1")
    page.keyboard.press("r")
    page.wait_for_selector("body[data-phase=ready]")
    assert not bench.board.travel.any()

    def enable(pressed):
        page.evaluate(f"pad.buttons[4].pressed = {str(pressed).lower()}")
        page.wait_for_timeout(100)

    held_until(bench, lambda: enable(True), lambda: enable(False), lambda outputs: outputs[2] == 40)
    page.evaluate("pad.buttons[1].pressed = true")
    wait_for(lambda: bench.board.state == BoardState.FAULT and not bench.moving)


def test_the_preview_keeps_its_colours_and_a_stalled_camera_is_shown_and_cannot_be_armed(bench, sit):
    operator = sit(bench.serve(bench.candidate()))
    page = operator.page
    bench.picture = lambda index: np.full((400, 400, 3), (200, 30, index % 2 * 8), np.uint8)
    centre = "canvas => [...canvas.getContext('2d').getImageData(200, 200, 1, 1).data]"
    wait_for(lambda: np.allclose(page.locator("#picture").evaluate(centre)[:3], (200, 30, 4), atol=10))
    page.keyboard.press("r")
    bench.picture = lambda index: None
    expect(page.locator("#veil")).to_be_visible()
    expect(page.locator("#notice")).to_contain_text("stalled")
    expect(page.locator("#arm")).to_be_disabled()


def test_a_blinded_protocol_on_the_twin_resumes_after_a_kill(workspace, endorsi, sit):
    for name in ("alpha", "omega"):
        authorise(workspace, add_candidate(workspace, name), twin_rig(), 2, "operator-1")
    words = ("--condition", "alpha", "--condition", "omega", "--repeats", 2, "--blind")
    assert endorsi("protocol", "new", "study", "--rig", "twin", *words).code == 0

    with launch(workspace, "protocol", "run", "study") as console:
        operator = sit(console.url)
        operator.arm()
        operator.label("s")
        operator.arm()
        assert not {"alpha", "omega"} & set(operator.page.inner_text("body").split())
        console.process.kill()
        operator.until_phase("ended")

    with launch(workspace, "protocol", "run", "study") as console:
        operator = sit(console.url)
        page = operator.page
        expect(page.locator("#left")).to_have_text("2")
        page.click("#history button:has-text('?')")
        page.check("[name=outcome][value=F]")
        page.click("#amendment .primary")
        expect(page.locator("#amendment")).to_be_hidden()
        page.click("#deviate")
        page.keyboard.type("power cut\n")
        expect(page.locator("#deviation")).to_be_hidden()
        for key in "se":
            operator.arm()
            operator.label(key)
        page.click("#quit")
        assert console.process.wait() == 0

    progress, trials = read_progress(workspace, "study"), list_trials(workspace)
    assert [t.arming.candidate for t in trials] == [s.condition.name for s in schedule(progress.protocol)]
    assert [t.outcome for t in trials] == list("SFSE")
    assert trials[1].seal.stop == "interrupted"
    assert len({t.arming.conditions.seed for t in trials}) == 4
    assert [deviation.reason for deviation in progress.deviations] == ["power cut"]
    assert verify(workspace).ok


def test_the_printable_checkerboard_is_the_one_that_the_lens_calibration_finds(endorsi, browser, tmp_path):  # noqa: F811
    assert endorsi("rig", "checkerboard", tmp_path / "board.svg").code == 0
    with browser.new_page(viewport={"width": 400, "height": 400}) as page:
        page.set_content((tmp_path / "board.svg").read_text())
        printed = cv2.imdecode(np.frombuffer(page.screenshot(), np.uint8), cv2.IMREAD_COLOR)
    assert [len(corners) for corners in distinct_views([printed])] == [54]
