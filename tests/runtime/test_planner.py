import os
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper

from endorsi.drivers.doctor import check_provider
from endorsi.errors import Refusal
from endorsi.evidence.candidates import GRAPH, Manifest, freeze
from endorsi.runtime import planner as planners
from endorsi.runtime.frames import Frame
from endorsi.runtime.graph import check_graph, graph_files
from endorsi.runtime.interfaces import Observation
from endorsi.runtime.planner import CUDA, Planner, check_speed
from tests.builders import CHUNK_OUTPUT, FRAME_INPUT, constant_graph, graph_bytes, picture

SEEN = Observation(Frame(picture(0), 0), (picture(0), picture(0)), 0)


def port(name, shape, element=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, element, shape)


def with_external_data(folder):
    nodes = [helper.make_node("Neg", ["value"], ["chunk"])]
    model = onnx.load_model_from_string(graph_bytes(nodes, {"value": np.full((8, 3), -7, np.float32)}))
    onnx.save(model, folder / "made.onnx", save_as_external_data=True, location="made.data", size_threshold=0)
    return folder / "made.onnx"


def test_state_and_noise_start_afresh_at_each_reset():
    nodes = [
        helper.make_node("Add", ["state", "noise"], ["next_state"]),
        helper.make_node("Identity", ["next_state"], ["chunk"]),
    ]
    inputs = [FRAME_INPUT, port("state", [8, 3]), port("noise", [8, 3])]
    planner = Planner(graph_bytes(nodes, {}, inputs, [CHUNK_OUTPUT, port("next_state", [8, 3])]))
    noise = np.random.default_rng(5).standard_normal((2, 8, 3), np.float32)
    for _ in range(2):
        planner.reset(5)
        np.testing.assert_allclose([planner.plan(SEEN), planner.plan(SEEN)], noise.cumsum(0), atol=1e-6)


@pytest.mark.parametrize("check", [Planner, check_graph])
@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ([port("frame", [224, 224, 3], TensorProto.UINT8)], r"`frame` has the wrong shape.*224"),
        ([port("frame", [400, 400, 3])], "it is float .* must be uint8"),
        ([FRAME_INPUT, port("noise", ["n", 3])], "fixed shape"),
        ([FRAME_INPUT, port("joints", [3])], "input 'joints'"),
        ([FRAME_INPUT, port("state", [3])], "come as a pair"),
        ([], "must take an input named `frame`"),
    ],
)
def test_a_graph_that_breaks_the_contract_is_refused(check, inputs, cause):
    nodes = [helper.make_node("Identity", ["value"], ["chunk"])]
    with pytest.raises(Refusal, match=cause):
        check(graph_bytes(nodes, {"value": np.zeros((8, 3), np.float32)}, inputs))


def test_external_data_beside_a_graph_is_frozen_with_it(workspace, tmp_path):
    candidate = freeze(workspace, Manifest(name="big"), graph_files(with_external_data(tmp_path)))
    (tmp_path / "made.data").unlink()
    assert (Planner.load(candidate).plan(SEEN) == 7).all()


def test_a_graph_reads_no_data_that_was_not_frozen(workspace, tmp_path, monkeypatch):
    graph = with_external_data(tmp_path).read_bytes()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Refusal, match="outside its own files"):
        check_graph(graph)
    with pytest.raises(Refusal, match="cannot load"):
        Planner.load(freeze(workspace, Manifest(name="loose"), {GRAPH: graph}))


@pytest.mark.parametrize(("inference_s", "passes"), [(0.119, True), (0.121, False)])
def test_the_speed_limit_is_120_ms(monkeypatch, inference_s, passes):
    planner, clock = Planner(constant_graph()), iter(np.arange(1000) * inference_s)
    monkeypatch.setattr(planners, "perf_counter", clock.__next__)
    if passes:
        assert check_speed(planner, "steady") == pytest.approx(119)
    else:
        with pytest.raises(Refusal, match=r"too slow for the watchdog.*121 ms"):
            check_speed(planner, "steady")


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_cuda_that_falls_back_to_the_cpu_is_refused(monkeypatch):
    providers = [planners.CUDA, planners.CPU]
    monkeypatch.setattr(planners.onnxruntime, "get_available_providers", lambda: providers)
    with pytest.raises(Refusal, match="CUDA"):
        Planner(constant_graph())
    assert Planner(constant_graph(), provider="cpu").provider == planners.CPU


def test_inference_threads_do_not_spin():
    options = Planner(constant_graph(), threads=2)._session.get_session_options()
    assert options.get_session_config_entry("session.intra_op.allow_spinning") == "0"


def test_onnx_runtime_loads_with_its_telemetry_off():
    environment = {key: value for key, value in os.environ.items() if key != "ORT_DISABLE_TELEMETRY"}
    code = "import os, endorsi.runtime.planner; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True) == "1\n"


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_doctor_opens_a_session_and_fails_a_cuda_that_does_not_start(monkeypatch, capsys):
    assert "ran a graph on the CPU" in check_provider().found
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, "CPUExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("libcudnn is missing"))
    planners._load_cuda_libraries.cache_clear()
    assert check_provider().verdict == "FAILED"
    assert capsys.readouterr()[:2] == ("", "libcudnn is missing\n")
