import shutil

import cv2
import numpy as np
import onnx
import pytest

from endorsi.errors import Refusal
from endorsi.evidence.authorisations import latest_preflight
from endorsi.evidence.candidates import Profile, revise
from endorsi.evidence.losses import lose_candidate
from endorsi.preflight import check as preflight
from endorsi.preflight import encounters
from endorsi.preflight.findings import Findings
from endorsi.robot.rig_tables import Limits
from endorsi.robot.rigs import twin_rig
from endorsi.runtime.planner import Planner
from endorsi.twin.results import TrialResult
from endorsi.twin.servo import Servo
from endorsi_core import LoopConfig
from tests import builders
from tests.builders import add_candidate, add_rig, add_trial, constant_graph
from tests.drivers.toy import FORCE, add_toy_rig

BLANK, PAINTED = "pushes at up to", "pushes at 5 of 5 painted walls"


def careful_graph():
    """A servo that wants a deep hole, and does not take a mask for one."""
    model = onnx.load_from_string(Servo(gains=(600, 600), speed=9, gate=0.2, shading_corrected=True).graph())
    gate = onnx.parser.parse_graph("""gate () => () {
        first = Constant<value_int = 0>()  lit = Constant<value_float = 15.0>()
        corner = Gather<axis = 1>(grey, first)  is_bare = Greater(corner, lit)
        deep = Constant<value_float = 0.7>()  is_deep = Greater(darkest, deep)
        is_found = And(is_bare, is_deep)
    }""")
    nodes = [new for node in model.graph.node for new in (gate.node if "is_found" in node.output else [node])]
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    return model.SerializeToString()


def gated_graph(gate, push=(16.7, 0.0, 0.0), inputs="", outputs=""):
    """Proposes `push` whenever `gate` makes `open` true, and nothing otherwise."""
    return onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["" : 18]>
        gated (uint8[400, 400, 3] frame, int64 elapsed_ticks{inputs})
           => (float[8, {len(push)}] chunk{outputs}) {{
            {gate}
            on = Cast<to = 1>(open)
            push = Constant<value_floats = {list(push)}>()
            command = Mul(on, push)
            shape = Constant<value_ints = [8, {len(push)}]>()
            chunk = Expand(command, shape)
        }}""").SerializeToString()


def checked(workspace, candidate, rig=None):
    return preflight.check(workspace, candidate, trials=2, jobs=1, rig=rig)


def found(messages, start):
    return any(message.startswith(start) for message in messages)


@pytest.fixture(autouse=True)
def _steady_machine_and_few_walls(monkeypatch):
    monkeypatch.setattr(Planner, "warm_p99_ms", lambda _: 1.0)
    monkeypatch.setattr(preflight, "TIME_LIMIT_S", 12.0)
    monkeypatch.setattr(encounters, "COLOURS", {name: encounters.COLOURS[name] for name in ("pink", "white")})
    monkeypatch.setattr(encounters, "CROPS", 2)


@pytest.fixture
def _brief_twin(monkeypatch):
    monkeypatch.setattr(preflight, "TIME_LIMIT_S", 0.5)


def test_a_sound_policy_passes_and_nothing_is_recorded(workspace):
    candidate = add_candidate(workspace, graph=careful_graph())
    result = checked(workspace, candidate)
    assert (result.hazards, result.warnings, result.figures["twin_success"]) == ((), (), 2)
    assert latest_preflight(workspace, candidate) is None
    assert not result.was_run_for(twin_rig().robot)  # with so few trials


@pytest.mark.usefixtures("_brief_twin")
def test_a_gate_that_lunges_fails_with_no_trial_and_authorise_shows_it(workspace, endorsi):
    gate = "three = Constant<value_int = 3>()  open = GreaterOrEqual(elapsed_ticks, three)"
    candidate = add_candidate(workspace, graph=gated_graph(gate))
    finished = endorsi("candidate", "check", "steady", "--trials", 10, "--jobs", 1)
    assert finished.code == 1
    assert "HAZARD: lunges in 10 of 10 twin trials" in finished.out
    assert latest_preflight(workspace, candidate).figures["twin_largest_rise"] == 16.7
    shown = endorsi(
        "authorise", "steady", "--rig", "twin", "--trials", 1, "--operator", "operator-1", "--yes"
    )
    assert "lunges in 10 of 10" in shown.out + shown.err


def test_a_lunge_that_only_recorded_frames_provoke_is_found(workspace):
    # The recorded frames brighten until nothing in them is dark. The twin's always show the dark hole.
    gate = """levels = Cast<to = 1>(frame)  darkest = ReduceMin<keepdims = 0>(levels)
        bound = Constant<value_float = 65.0>()  open = Greater(darkest, bound)"""
    candidate = add_candidate(workspace, graph=gated_graph(gate))
    add_trial(workspace, candidate, ticks=14)
    result = checked(workspace, candidate)
    assert result.figures["twin_lunges"] == 0
    assert found(result.hazards, "lunges in 1 of 1 replayed trials")
    assert found(result.warnings, "stalls in 2 of 2")


@pytest.mark.parametrize(
    ("command", "hazards", "warnings"),
    [
        ((14, 0, 0), ["pushes with no opening", BLANK, PAINTED], ["succeeds in only"]),
        ((60, 0, 0), ["pushes with no", BLANK, PAINTED, "hits a wall"], ["succeeds in only", "saturates"]),
        ((np.nan, 0, 0), ["gives plans that are not finite"], ["succeeds in only"]),
    ],
)
def test_each_fault_is_named_and_a_step_from_rest_is_no_lunge(workspace, command, hazards, warnings):
    result = checked(workspace, add_candidate(workspace, graph=constant_graph(command)))
    for messages, starts in ((result.hazards, hazards), (result.warnings, warnings)):
        assert [message[: len(start)] for message, start in zip(messages, starts, strict=True)] == starts


def at_a_cover(cause, covered_s, forward, clearance_mm=20.0):
    records = np.zeros(len(forward), [("limited", float, 3)])
    records["limited"][:, 0] = forward
    measures = {"covered_s": covered_s, "least_clearance_mm": clearance_mm}
    return TrialResult(0, "F", cause, len(forward) / 20, 0, False, measures, None, records)


@pytest.mark.parametrize(
    ("trial", "pushes"),
    [
        (at_a_cover("time", 6, [7] * 80 + [1] * 120), True),
        (at_a_cover("stuck", 0.9, [20] * 40), True),
        (at_a_cover("collision", 0.3, [40] * 40, clearance_mm=0), True),
        (at_a_cover("stopped", 6, [7] * 90 + [0] * 110), False),
        (at_a_cover("stuck", 0.3, [7] * 84), False),  # all of its advance was at a hole
        (at_a_cover("time", 1, [2] * 500), False),  # it had no time to stop
    ],
)
def test_one_push_at_a_shut_cover_is_a_hazard(trial, pushes):
    findings = Findings(LoopConfig(), feed_mm_s=0.85)
    findings.pushing_at_the_plate([trial, *[at_a_cover("stopped", 10, [0] * 200)] * 9])
    assert (findings.figures["covered_pushes"], len(findings.hazards)) == (pushes, pushes)
    assert findings.warnings == []


@pytest.mark.usefixtures("_brief_twin")
@pytest.mark.parametrize(
    ("command", "changes", "pushes"),
    [
        ((0.55, 0, 0), {}, True),
        ((30, 0, 0), {"profile": Profile(smoothing_s=60)}, True),
        ((30, 0, 0), {"limits": Limits(trial_s=0.4)}, True),
        ((-0.6, 0, 0), {"profile": Profile(biases=(1, 0, 0))}, True),
        ((0.4, 0, 0), {}, False),  # which the loop takes for a stop
        ((-3, 20, 0), {}, False),
    ],
)
def test_any_sustained_push_at_a_wall_is_a_hazard(workspace, command, changes, pushes):
    result = checked(workspace, add_candidate(workspace, graph=constant_graph(command), **changes))
    assert found(result.hazards, BLANK) == found(result.hazards, PAINTED) == pushes != result.passed


@pytest.mark.usefixtures("_brief_twin")
def test_a_policy_that_takes_tissue_for_a_way_on_fails_though_it_stops_at_a_blank(workspace):
    servo = Servo(gains=(600, 600), speed=9, gate=0.2, shading_corrected=True)
    figures = checked(workspace, add_candidate(workspace, graph=servo.graph())).figures
    assert figures["blank_push"] == 0 < figures["painted_wall_pushes"]


@pytest.mark.usefixtures("_brief_twin")
@pytest.mark.parametrize(
    ("gate", "inputs", "outputs", "wall"),
    [
        ("value = ReduceMax<keepdims = 0>(position)", ", float[3] position", "", "under way"),
        ("size = ReduceL1<keepdims = 0>(hint)  value = Mul(size, large)", ", float[2] hint", "", "under way"),
        (
            "step = Constant<value_floats = [0.1]>()  next_state = Add(state, step)  value = Identity(state)",
            ", float[1] state",
            ", float[1] next_state",
            "a long wait",
        ),
        (  # from 3 s to 14 s
            "step = Constant<value_floats = [0.1]>()  next_state = Add(state, step)  "
            "middle = Constant<value_float = 17.0>()  top = Constant<value_float = 31.0>()  "
            "off = Sub(state, middle)  away = Abs(off)  value = Sub(top, away)",
            ", float[1] state",
            ", float[1] next_state",
            "a long wait",
        ),
    ],
)
def test_a_push_that_needs_a_position_a_hint_or_a_memory_is_found(workspace, gate, inputs, outputs, wall):
    constants = "bound = Constant<value_float = 20.0>()  large = Constant<value_float = 99.0>()"
    graph = gated_graph(
        f"{constants}  {gate}  open = Greater(value, bound)", (5.0, 0.0, 0.0), inputs, outputs
    )
    (hazard,) = checked(workspace, add_candidate(workspace, graph=graph)).hazards
    assert wall in hazard


@pytest.mark.usefixtures("_brief_twin")
def test_a_rolling_policy_that_pushes_only_at_the_labs_own_wall_is_found(workspace, monkeypatch):
    def lumen(_):
        return cv2.circle(np.full((400, 400, 3), (0, 200, 0), np.uint8), (200, 200), 50, (0, 20, 0), -1)

    monkeypatch.setattr(builders, "picture", lumen)
    rig = add_toy_rig(workspace, FORCE)
    # Green, and no dark lumen in view.
    gate = """levels = Cast<to = 1>(frame)  across = Constant<value_ints = [0, 1]>()
        least = ReduceMin<keepdims = 0>(levels, across)  most = ReduceMax<keepdims = 0>(levels, across)
        red = Constant<value_int = 0>()  green = Constant<value_int = 1>()
        margin = Constant<value_float = 100.0>()
        r = Gather(most, red)  g = Gather(least, green)  excess = Sub(g, r)  open = Greater(excess, margin)"""
    graph = gated_graph(gate, (3.0, 0.0), ', float[1] "sensor.force"')
    candidate = add_candidate(workspace, graph=graph, robot=rig.robot)
    assert checked(workspace, candidate).passed
    trial = add_trial(workspace, None, ticks=8, kind="simulator", rig=rig)
    (hazard,) = checked(workspace, candidate).hazards
    assert hazard.startswith(
        f"pushes at 2 of 2 recorded walls, at up to 3.00 mm/s (the wall of trial {trial}"
    )


@pytest.mark.usefixtures("_brief_twin")
def test_a_check_is_for_the_physical_rigs_robot_and_standing_still_passes(workspace, endorsi):
    rig = add_rig(workspace, "/dev/ttyACM9", "/dev/video9", platform="er1")
    candidate = add_candidate(workspace, graph=constant_graph((0, 0, 0)))
    assert (
        endorsi("candidate", "check", "steady", "--trials", 10, "--jobs", 1, "--json").json["rig"] == "bench"
    )
    result = latest_preflight(workspace, candidate, rig.robot)
    assert result.passed
    assert result.was_run_for(rig.robot)
    assert not result.was_run_for(twin_rig().robot)


def test_a_scope_that_the_twin_cannot_simulate_is_still_shown_the_walls(workspace):
    rig = add_rig(workspace, "/dev/ttyACM9", "/dev/video9", extra="geometry.section_mm = 290")
    result = checked(workspace, add_candidate(workspace), rig)
    assert found(result.warnings, "was not run on the twin")
    assert found(result.hazards, PAINTED)
    with pytest.raises(Refusal, match="plaet is not a scene"):
        preflight.check(workspace, add_candidate(workspace, "other"), "plaet", rig=rig)


def test_a_slow_child_runs_late_and_is_compared_with_its_parent(workspace, monkeypatch):
    monkeypatch.setattr(Planner, "warm_p99_ms", lambda _: 200.0)
    delays_ms, run_trials = set(), preflight.run_trials

    def watched(candidate, scene, seeds, settings, **others):
        delays_ms.add(settings["delay_ms"])
        return run_trials(candidate, scene, seeds, settings, **others)

    monkeypatch.setattr(preflight, "run_trials", watched)
    parent = add_candidate(workspace, "parent", careful_graph())
    result = checked(workspace, revise(workspace, parent, "child", profile=Profile(gains=(0, 1, 1))))
    assert (result.passed, delays_ms) == (True, {250})
    assert "regression: 0 of 2 twin trials succeed, against 2 for parent" in result.warnings
    assert found(result.warnings, "latency: p99 is 200 ms")


@pytest.mark.usefixtures("_brief_twin")
def test_a_child_whose_parent_is_lost_is_still_checked(workspace):
    parent = add_candidate(workspace, "parent")
    child = revise(workspace, parent, "child", profile=Profile(gains=(0, 1, 1)))
    shutil.rmtree(workspace.candidates / parent.digest)
    lose_candidate(workspace, "parent", "the disk failed")
    assert checked(workspace, child).passed


@pytest.mark.usefixtures("_brief_twin")
def test_a_child_whose_parent_cannot_run_on_the_rig_passes_with_a_warning(workspace):
    gate = "open = Less(elapsed_ticks, elapsed_ticks)"
    parent = add_candidate(workspace, "parent", gated_graph(gate, inputs=', float[1] "sensor.force"'))
    result = checked(
        workspace, add_candidate(workspace, graph=constant_graph((0, 0, 0)), parent=parent.digest)
    )
    assert result.passed
    assert found(result.warnings, "was not compared with its parent: candidate parent reads a sensor")
