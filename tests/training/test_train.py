import signal
import subprocess
import sys
from unittest import mock

import msgspec
import numpy as np
import pytest
import torch

from endorsi.errors import Refusal
from endorsi.evidence.candidates import Manifest, Profile, frozen_names, load_candidate, revise
from endorsi.evidence.lessons import LOSSES_FILE
from endorsi.evidence.verify import verify
from endorsi.training import policies, quantisation
from endorsi.training.demonstrations import Demonstrations, joint_scale
from endorsi.training.policies import load_policy
from endorsi_models.policy import build
from endorsi_models.run_state import RunState
from tests.builders import add_candidate
from tests.dataset_builders import add_dataset
from tests.policy_builders import ROLLING, add_sources, add_spots, tiny_spec

BRIEFLY = ("--steps", 8, "--batch-size", 6, "--device", "cpu")


def losses(workspace, name):
    return msgspec.json.decode(load_candidate(workspace, name).read(LOSSES_FILE))


def test_train_freezes_a_candidate_and_never_reads_the_test_split(workspace, endorsi):
    dataset = add_dataset(workspace)
    result = endorsi("train", "--name", "a", "--policy", "v2-te", *BRIEFLY, "--json").json
    manifest = load_candidate(workspace, "a").manifest
    assert (manifest.decoding, manifest.scales) == ("ensemble", dataset.manifest.scales)
    assert manifest.datasets == {"demos": dataset.digest}
    assert result["validation"]["demos"]["frames"] == 4
    assert [path.name for path in (workspace.root / "runs").iterdir()] == ["a-loss.png"]
    assert len(losses(workspace, "a")) == 8
    assert not workspace.ledger.events("test-read")
    assert verify(workspace).ok


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--policy", "copy-previous"], "can never be frozen"),
        (["--dataset", "absent"], "no dataset absent"),
        (["--image-only"], "reads no instruction"),
        (["--size", "small", "--backbone", "x"], "no pretrained backbone"),
        (["--recipe", "gen1", "--dataset", "demos"], "--tracking"),
        (["--learning-rate", "nan"], "learning rate"),
    ],
)
def test_a_bad_request_is_refused_and_leaves_no_candidate(workspace, endorsi, words, cause):
    add_dataset(workspace)
    finished = endorsi("train", "--name", "a", *BRIEFLY, *words)
    assert finished.code
    assert cause in finished.err
    assert not frozen_names(workspace)


def test_the_gen1_recipe_is_reached_through_train(workspace, endorsi):
    add_sources(workspace, episodes=3)
    assert endorsi("train", "--name", "gen1", "--recipe", "gen1", *BRIEFLY, "--json").json["generation"] == 1


def test_datasets_are_never_mixed_unasked(workspace, endorsi):
    add_dataset(workspace, "first"), add_dataset(workspace, "second")
    assert "choose among first, second" in endorsi("train", "--name", "a").err


def test_a_graph_made_elsewhere_has_no_policy_to_load(workspace):
    with pytest.raises(Refusal, match="without the torch policy"):
        load_policy(add_candidate(workspace))


def test_a_batch_pairs_each_frame_and_its_past_with_the_commands_that_follow(workspace):
    dataset = add_dataset(workspace, steps=10)
    batch = Demonstrations([dataset], dataset.manifest.robot, tiny_spec(), 32)(np.random.default_rng(0))
    episodes, steps = batch.chunks[:, 0, 0].numpy(), batch.chunks[:, 0, 1].numpy()
    shown = np.round(batch.frames[:, :, 16, 16, 1].numpy() / 10)
    assert np.array_equal(shown, episodes[:, None] + np.c_[steps, np.maximum(steps - 1, 0)])
    assert np.array_equal(batch.weights[..., 0], steps[:, None] + np.arange(8) < 10)


def test_two_robots_share_the_first_ones_units_and_keep_their_instructions(workspace):
    sources = tracking, navigation = add_sources(workspace, episodes=3)
    robot = tracking.manifest.robot
    # ER1 bends twelve times as fast a unit as ER2.
    assert joint_scale(sources, robot) == pytest.approx(np.divide(navigation.manifest.scales, (1, 12, 12)))
    batch = Demonstrations(sources, robot, tiny_spec(), 256)(np.random.default_rng(0))
    navigating = np.array(batch.instructions) == "do the navigation"
    assert (batch.chunks[navigating, :, 0].max(), batch.chunks[~navigating, :, 0].max()) == (17, 0)
    assert batch.chunks[navigating, :, 1].max() == pytest.approx(
        navigation.split("train").actions[:, 1].max() / 12
    )


def test_a_rolling_robot_is_learned_under_its_own_axes_and_never_mixed_with_another(workspace, endorsi):
    add_dataset(workspace, "rolls", robot=ROLLING), add_dataset(workspace, "bends")
    result = endorsi("train", "--name", "a", "--dataset", "rolls", *BRIEFLY, "--json").json
    assert set(result["validation"]["rolls"]["axes"]) == {"roll", "bend_up", "insert"}
    assert load_candidate(workspace, "a").manifest.robot == ROLLING
    words = "candidate", "revise", "a", "--profile", "high-gain", "--biases", -0.1, 0, 0.2, "--name", "c"
    assert endorsi(*words).code == 0
    assert load_candidate(workspace, "c").manifest.profile == Profile(
        gains=(1, 12, 0.5), biases=(-0.1, 0, 0.2)
    )
    assert (
        "dataset bends cannot be used"
        in endorsi("train", "--name", "b", "--dataset", "rolls", "--dataset", "bends").err
    )


def test_training_from_a_candidate_starts_at_its_weights_and_drops_its_profile(workspace, endorsi):
    add_dataset(workspace)
    manifest = Manifest(name="first", trials=("earlier",), outcomes={"earlier": "S"})
    first = policies.freeze_policy(workspace, build(tiny_spec("v1"), seed=5), manifest)
    parent = revise(workspace, first, "parent", profile=Profile(gains=(1, 12, 12)))
    assert endorsi("train", "--from", "parent", "--name", "a", *BRIEFLY, "--learning-rate", 1e-9).code == 0
    child = load_candidate(workspace, "a")
    frames = torch.rand(2, 3, 32, 32, 3) * 255
    assert torch.allclose(load_policy(child).predict(frames), load_policy(parent).predict(frames), atol=1e-3)
    assert (child.manifest.parent, child.manifest.profile) == (parent.digest, Profile())
    assert (child.manifest.trials, child.manifest.outcomes) == ((), {})
    assert "Leave out --policy" in endorsi("train", "--from", "parent", "--name", "b", "--policy", "v2").err


def test_the_default_policy_reproduces_steering_that_is_one_step_in_twenty(workspace, endorsi):
    add_spots(
        workspace,
        lambda offsets: np.c_[np.full(len(offsets), 15), 60 * np.sign(offsets) * (abs(offsets) > 0.5)],
    )
    result = endorsi("train", "--name", "a", "--steps", 200, "--batch-size", 16, "--json").json
    insertion, *bends = result["validation"]["spots"]["axes"].values()
    assert sum(bend["reproduced"] for bend in bends) > 0.75 * sum(bend["moves"] for bend in bends)
    assert [axis["learned"] for axis in (insertion, *bends)] == [None, True, True]


def test_int8_is_frozen_only_if_validation_allows_it(workspace, endorsi, monkeypatch):
    add_dataset(workspace)
    result = endorsi("train", "--name", "a", *BRIEFLY, "--int8", "--json").json["int8"]
    (comparison,) = result["validation"]
    assert comparison["int8_mae"] < 1.02 * comparison["fp32_mae"]
    assert comparison["mean_shift"] > 0
    assert b"QuantizeLinear" in load_candidate(workspace, "a-int8").read("policy.onnx")
    monkeypatch.setattr(quantisation, "MAX_RISE", -0.5)
    assert "Nothing was frozen" in endorsi("candidate", "quantise", "a", "--name", "b").err
    assert list(frozen_names(workspace).values()) == ["a", "a-int8"]


def test_int8_is_judged_in_the_units_that_training_used(workspace, endorsi, monkeypatch):
    add_dataset(workspace, "gentle", steps=4), add_dataset(workspace, "sharp", steps=12)
    monkeypatch.setattr(quantisation, "MAX_RISE", 1)
    words = "--dataset", "gentle", "--dataset", "sharp", "--int8", "--json"
    result = endorsi("train", "--name", "a", *BRIEFLY, *words).json
    judged = {each["dataset"]: each["fp32_mae"] for each in result["int8"]["validation"]}
    assert judged == pytest.approx(
        {name: each["mae"] for name, each in result["validation"].items()}, rel=1e-3
    )


def test_int8_is_not_judged_on_another_dataset_of_the_same_name(workspace, endorsi):
    add_dataset(workspace)
    policies.freeze_policy(workspace, build(tiny_spec()), Manifest(name="a", datasets={"demos": "0" * 64}))
    assert "lacks the dataset demos" in endorsi("candidate", "quantise", "a", "--name", "b").err


def test_a_full_gpu_is_a_refusal(workspace, endorsi, monkeypatch):
    def full(*_, **__):
        raise torch.OutOfMemoryError

    add_dataset(workspace)
    monkeypatch.setattr(policies, "train", full)
    assert "--batch-size" in endorsi("train", "--name", "a", *BRIEFLY).err


def test_two_processes_match_one(workspace, endorsi):
    add_dataset(workspace, steps=12)
    for name, processes in (("one", 1), ("two", 2)):
        words = "--name", name, "--policy", "act", "--precision", "fp32", "--processes", processes
        assert endorsi("train", *words, *BRIEFLY, "--batch-size", 7).code == 0
    assert losses(workspace, "two") == pytest.approx(losses(workspace, "one"), rel=1e-3)


@pytest.mark.slow
def test_a_refusal_inside_a_group_of_processes_reaches_the_user(workspace, endorsi):
    add_dataset(workspace)
    finished = endorsi("train", "--name", "a", *BRIEFLY, "--batch-size", 1, "--processes", 2)
    assert "cannot be split 2 ways" in finished.err


# Each step takes a second by this clock, and the process is killed at the fortieth.
DOOMED = """
import itertools, os, signal, types
from endorsi.cli.main import main
from endorsi_models import training
seconds = itertools.count()
def monotonic():
    return now if (now := next(seconds)) < 40 else os.kill(os.getpid(), signal.SIGKILL)
training.time = types.SimpleNamespace(monotonic=monotonic)
main()
"""


@pytest.mark.slow
def test_the_same_command_resumes_after_a_kill_and_ends_as_an_unbroken_run(workspace, endorsi):
    add_dataset(workspace, steps=12)
    words = "train", "--steps", "60", "--batch-size", "4", "--device", "cpu", "--name"
    killed = subprocess.run([sys.executable, "-c", DOOMED, "-w", workspace.root, *words, "a"])
    assert killed.returncode == -signal.SIGKILL
    assert verify(workspace).ok
    with mock.patch.object(RunState, "average", autospec=True, side_effect=RunState.average) as steps:
        assert endorsi(*words, "a").code == 0
    assert steps.call_count == 30
    assert endorsi(*words, "b").code == 0
    resumed, unbroken = (load_candidate(workspace, name).read("weights.safetensors") for name in "ab")
    assert resumed == unbroken
