import json
import os

import onnx
import pytest

from endorsi.errors import Refusal
from endorsi.evidence.candidates import list_candidates
from endorsi.evidence.rounds import list_rounds
from endorsi.sandbox.collection import collect_policy, collect_source
from tests.builders import constant_graph
from tests.forge.scripted import GIVE_UP, call, hypothesis, recipe_of

LIMIT_BYTES = 1 << 20


@pytest.fixture
def scratch(workspace):
    """Holds a submission that is in order."""
    folder = workspace.root / "forge" / "scratch"
    (folder / "submission").mkdir(parents=True)
    (folder / "submission" / "policy.onnx").write_bytes(constant_graph())
    (folder / "recipe.py").write_text("print('made')\n")
    return folder


def collect(scratch, max_bytes):
    return {*collect_policy(scratch, max_bytes)[1], *collect_source(scratch)}


def refer_to(scratch, location):
    model = onnx.load_model_from_string(constant_graph())
    (tensor,) = model.graph.initializer
    (scratch / "submission" / location).write_bytes(tensor.raw_data)
    onnx.external_data_helper.set_external_data(tensor, str(location))
    tensor.ClearField("raw_data")
    (scratch / "submission" / "policy.onnx").write_bytes(model.SerializeToString())


def move_and_link(path, elsewhere):
    path.rename(elsewhere)
    path.symlink_to(elsewhere)


def test_it_keeps_the_graph_its_data_the_weights_and_the_source(scratch, tmp_path):
    refer_to(scratch, "backbone.bin")
    for name in ("submission/weights.safetensors", "rules/stop.py", "work/try.py", "plot.png", ".hidden.py"):
        (scratch / name).parent.mkdir(exist_ok=True)
        (scratch / name).touch()
    (tmp_path / "private.py").touch()
    (scratch / "elsewhere").symlink_to(tmp_path)
    assert collect(scratch, LIMIT_BYTES) == {
        "policy.onnx",
        "backbone.bin",
        "forge/weights/weights.safetensors",
        "recipe.py",
        "rules/stop.py",
    }


@pytest.mark.parametrize("name", ["submission", "submission/policy.onnx", "recipe.py"])
def test_a_symbolic_link_is_refused(scratch, tmp_path, name):
    move_and_link(scratch / name, tmp_path / "outside")
    with pytest.raises(Refusal, match="symbolic link"):
        collect(scratch, LIMIT_BYTES)


@pytest.mark.parametrize("absolute", [False, True])
def test_data_outside_the_folder_is_refused(scratch, absolute):
    refer_to(scratch, scratch / "outside.bin" if absolute else "../outside.bin")
    with pytest.raises(Refusal, match="data outside"):
        collect(scratch, LIMIT_BYTES)


def test_graph_data_cannot_pose_as_weights_that_are_loaded_outside(scratch):
    refer_to(scratch, "policy.json")
    with pytest.raises(Refusal, match="must end in"):
        collect(scratch, LIMIT_BYTES)


@pytest.mark.parametrize("name", ["submission/policy.onnx", "recipe.py"])
def test_a_file_that_is_too_large_is_refused_unread(scratch, name):
    os.truncate(scratch / name, 1 << 40)
    with pytest.raises(Refusal, match="too large"):
        collect(scratch, LIMIT_BYTES)
    (scratch / name).unlink()


@pytest.mark.parametrize("name", ["my notes.md", "old rules/stop.py", "caf\udce9.md"])
def test_a_source_file_that_no_candidate_could_keep_is_refused_before_the_recipe_runs(scratch, name):
    (scratch / name).parent.mkdir(exist_ok=True)
    (scratch / name).touch()
    with pytest.raises(Refusal, match="cannot name a source file"):
        collect_source(scratch)


def test_a_pipe_is_refused_unopened(scratch):
    os.mkfifo(scratch / "submission" / "settings.json")
    with pytest.raises(Refusal, match="not a plain file"):
        collect(scratch, LIMIT_BYTES)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("policy.onnx", b"not a graph", "not an ONNX graph"),
        ("model.pt", b"", "cannot be kept"),
        ("settings.json", json.dumps({"limits": {"max_insertion": 42}}).encode(), "unknown field `limits`"),
        ("settings.json", json.dumps({"success": 1.0}).encode(), "unknown field `success`"),
        ("settings.json", json.dumps({"robot": None}).encode(), "unknown field `robot`"),
        ("settings.json", b"\xff", "invalid"),
    ],
)
def test_other_content_is_refused(scratch, name, content, cause):
    (scratch / "submission" / name).write_bytes(content)
    with pytest.raises(Refusal, match=cause):
        collect(scratch, LIMIT_BYTES)


def test_each_refusal_goes_to_the_agent_and_into_the_ledger(endorsi, server, workspace, scratch):
    refer_to(scratch, "../outside.bin")
    escaping = recipe_of((scratch / "submission" / "policy.onnx").read_bytes())
    recipes = {
        "data outside": escaping,
        "too large": f"{escaping}import os; os.truncate('submission/policy.onnx', 2 << 30)",
        "symbolic link": f"{escaping}(folder / 'weights.json').symlink_to('/scratch/recipe.py')",
        "made no submission": "print('a submission lies in the scratch folder, and this did not make it')",
        "FileNotFoundError": "open('outside.bin')",
    }
    server.script = [hypothesis()]
    for recipe in recipes.values():
        server.script += [
            call("write_file", path="recipe.py", content=recipe),
            call("submit", name="gen2", summary="An attempt."),
        ]
    server.script.append(GIVE_UP)
    assert endorsi("forge", "Improve it").code == 0
    (ended,) = list_rounds(workspace)
    for cause, rejection, told in zip(recipes, ended.rejections, server.results()[2::2], strict=True):
        assert cause in rejection.reason
        assert cause in told
    assert not list_candidates(workspace)
