import numpy as np
import onnx
import pytest
import torch
from msgspec.structs import replace

from endorsi.evidence.video import resize
from endorsi.robot.robot import Robot
from endorsi.runtime.frames import Frame
from endorsi.runtime.interfaces import Observation
from endorsi.runtime.planner import Planner
from endorsi.training.perceiving import new_navigator
from endorsi_export import exporter
from endorsi_export.compositions import AlignThenAdvance
from endorsi_export.exporter import export
from endorsi_export.graph import Graph, PolicyGraph, graph_of
from endorsi_export.parity import check_parity
from endorsi_export.resize import AreaResize
from endorsi_models.errors import ModelError
from endorsi_models.policy import build
from tests.policy_builders import IMAGE_KINDS, ROLLING, save_backbone, spot_pictures, tiny_spec

# Three frames that differ in place and in colour, newest first.
VIEWS = spot_pictures(np.array([[0.5, -0.2], [0.1, 0.3], [-0.4, 0.0]]), 400) // np.uint8([1, 2, 4])
OBSERVATION = Observation(Frame(VIEWS[0], 0), (VIEWS[1], VIEWS[2]), 0)


def planner_of(graph, folder):
    assert export(graph, folder / "policy.onnx") < 1e-3
    return Planner((folder / "policy.onnx").read_bytes(), provider="cpu")


@pytest.mark.parametrize("side", [64, 80, 100, 224, 256])
def test_the_graph_resizes_to_the_grey_levels_of_a_training_frame(side):
    frame = np.random.default_rng(0).integers(0, 256, (400, 400, 3), np.uint8)
    assert np.array_equal(AreaResize(side)(torch.from_numpy(frame)), resize(frame, side))


@pytest.mark.parametrize("size", ["small", pytest.param("published", marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", IMAGE_KINDS)
def test_the_runtime_gives_what_torch_gives_on_training_frames(tmp_path, kind, size):
    policy = build(tiny_spec(kind, size, side_px=64))
    chunk = planner_of(PolicyGraph(policy), tmp_path).plan(OBSERVATION)
    frames = np.stack([resize(view, 64) for view in VIEWS[: policy.spec.frames]])
    noise = np.random.default_rng(0).standard_normal((1, 8, 3), np.float32)
    expected = policy(torch.from_numpy(frames)[None], torch.from_numpy(noise))[0].detach()
    assert chunk == pytest.approx(expected.numpy(), abs=1e-3)


@pytest.mark.parametrize("shift", [1e-4, float("nan")])
def test_the_parity_check_fails_on_a_graph_that_differs(tmp_path, shift):
    graph = PolicyGraph(build(tiny_spec()))
    export(graph, tmp_path / "policy.onnx")
    graph.policy.head.layers[-1].bias.data[1] += shift
    with pytest.raises(ModelError, match="differs from the torch policy"):
        check_parity(graph, tmp_path / "policy.onnx")


@pytest.mark.parametrize("constant", ["cruise_mm_s", "side_deg", "delay_s", "roll_gain"])
def test_the_parity_check_sees_a_navigator_advance_and_steer(tmp_path, constant):
    policy = new_navigator(ROLLING)
    graph = graph_of(policy)
    export(graph, tmp_path / "policy.onnx")
    getattr(policy.head.steering, constant).mul_(1.01)
    with pytest.raises(ModelError, match="differs from the torch policy"):
        check_parity(graph, tmp_path / "policy.onnx")


def test_rounding_does_not_refuse_a_robot_whose_motor_units_are_small(tmp_path):
    axes = tuple(replace(axis, rate=axis.rate / 100) for axis in ROLLING.axes)
    assert export(graph_of(new_navigator(Robot(axes=axes))), tmp_path / "policy.onnx") < 0.1


@pytest.mark.parametrize("family", ["qwen", "smol"])
def test_a_backbone_bypasses_torchs_exporter_and_is_laid_out_as_if_it_had_not(tmp_path, monkeypatch, family):
    graph = PolicyGraph(build(tiny_spec("vla", side_px=64, backbone=save_backbone(tmp_path, family))))
    load, written = onnx.load, []

    def counting(path):
        model = load(path)
        written.append(len(model.graph.initializer))
        return model

    monkeypatch.setattr(onnx, "load", counting)
    export(graph, tmp_path / "policy.onnx")
    backbone = (tmp_path / "backbone.bin").read_bytes()
    monkeypatch.setattr(exporter, "FROZEN", "no such layer")
    export(graph, tmp_path / "policy.onnx")
    assert written[0] == 0 < written[1]
    assert backbone == (tmp_path / "backbone.bin").read_bytes()


class Sensing(Graph):
    """Its memory reaches the chunk only from the second plan on."""

    inputs = ("frame", "hint", "position", "sensor.force", "state")
    outputs = ("chunk", "next_state")
    axes, state_size, sensors = 2, 2, {"force": 1}

    def __init__(self):
        super().__init__()
        self.gains = torch.nn.Parameter(torch.ones(4))

    def forward(self, frame, hint, position, force, state):
        command = self.gains @ torch.stack([hint, position, force.expand(2), state])
        return command.expand(8, 2), state + frame[0, 0, :2] / 255


@pytest.mark.parametrize("place", range(4), ids=Sensing.inputs[1:])
def test_the_parity_check_exercises_every_input(tmp_path, place):
    graph = Sensing()
    export(graph, tmp_path / "policy.onnx")
    graph.gains.data[place] += 0.01
    with pytest.raises(ModelError, match="differs from the torch policy"):
        check_parity(graph, tmp_path / "policy.onnx")


class Darkness(torch.nn.Module):
    """Stands in for an encoder: 0 for a white frame, 1 for a black one."""

    def forward(self, frames, instructions):
        return 1 - frames[:, :1, 0, 0, :1] / 255

    def deployed(self, instruction):
        return self


class Proportional(torch.nn.Module):
    stochastic = False

    def __init__(self, bias):
        super().__init__()
        self.bias = torch.tensor(bias)

    def deployed(self):
        return self

    def forward(self, tokens, noise):
        return (tokens + self.bias).expand(1, 8, 3)


def skill(*bias, **spec):
    policy = build(tiny_spec("cnn-bc", **spec))
    policy.encoder, policy.head = Darkness(), Proportional(bias)
    return policy


def first_commands(planner, greys):
    frames = (np.full((400, 400, 3), grey, np.uint8) for grey in greys)
    return np.array([planner.plan(Observation(Frame(frame, 0), (frame, frame), 0))[0] for frame in frames])


def test_zs_a_advances_after_four_consecutive_low_bendings(tmp_path):
    planner = planner_of(AlignThenAdvance(skill(0.5, 0.0, 0.0)), tmp_path)
    # Grey 170 bends by 0.333 and grey 160 by 0.373, either side of the threshold.
    commands = first_commands(planner, [170, 170, 170, 160, 170, 170, 170, 170, 170, 160])
    assert commands[:, 0] == pytest.approx([0] * 7 + [16.7, 16.7, 0])
    assert commands[7, 1:] == pytest.approx([40, 40], abs=1e-3)


def test_zs_b_hands_every_axis_to_the_navigation_policy(tmp_path):
    planner = planner_of(AlignThenAdvance(skill(0.5, 0.1, 0.1), skill(1.0, -0.5, 0.5)), tmp_path)
    expected = [[0, 12, 12]] * 3 + [[17, -60, 60]]
    assert first_commands(planner, [255] * 4) == pytest.approx(np.array(expected), abs=1e-3)


@pytest.mark.parametrize(("regressed", "proposed"), [(0.4, 0), (-0.4, 0), (0.75, 0.375), (-3, -3)])
def test_a_stop_that_is_nearly_zero_becomes_zero_and_bending_is_left_alone(tmp_path, regressed, proposed):
    policy = skill(regressed / 17, 0.001, 0.0, still_units=0.5)
    (command,) = first_commands(planner_of(PolicyGraph(policy), tmp_path), [255])
    assert command == pytest.approx([proposed, 0.12, 0], rel=1e-4, abs=0)
