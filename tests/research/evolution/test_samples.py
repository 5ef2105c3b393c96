import numpy as np
import pytest

from endorsi.research.evolution.gen1 import gen1_preset, mixture
from endorsi.research.evolution.samples import Samples, evenly, mix
from endorsi.research.evolution.sources import Sources, find_sources
from endorsi.training.augment import flipped, recoloured, with_invented_past
from endorsi_models import instructions
from tests.dataset_builders import add_dataset
from tests.policy_builders import add_sources, spot_pictures, tiny_spec


def spot_offsets(pictures):
    """Above and left of the centre, in half widths, as `spot_pictures` takes them."""
    side = pictures.shape[1]
    grey = pictures.mean(axis=-1)
    spots = [np.argwhere(each < (each.min() + each.max()) / 2).mean(axis=0) for each in grey]
    return 1 - (np.array(spots) + 0.5) * 2 / side


def spot_samples(count):
    offsets = np.random.default_rng(0).uniform(-0.7, 0.7, (count, 2))
    return Samples.of(spot_pictures(offsets, 48)[:, None].repeat(2, axis=1), np.c_[np.ones(count), offsets])


@pytest.mark.parametrize("change", [Samples.mirrored, lambda s: flipped(np.random.default_rng(0), s)])
def test_steering_turns_with_the_picture(change):
    before = spot_samples(40)
    after = change(before)
    assert not np.array_equal(after.chunks, before.chunks)
    for age in range(2):
        np.testing.assert_allclose(after.chunks[:, -1, 1:], spot_offsets(after.frames[:, age]), atol=0.05)
    assert (after.chunks[..., 0] == 1).all()


@pytest.mark.parametrize("change", [Samples.mirrored, lambda s: flipped(np.random.default_rng(0), s)])
@pytest.mark.parametrize(
    "roles", [("insert", "bend_up", "roll"), ("roll", "bend_left", "insert", "bend_up"), ("bend_left",)]
)
def test_a_change_of_view_is_true_of_the_robot(change, roles):
    """A dark spot is where to bend, and the way to roll is from the dark spot towards a bright one."""

    def commands(pictures):
        dark, bright = spot_offsets(pictures[..., :1]), spot_offsets(pictures[..., 1:2])
        turn = dark[:, 0] * bright[:, 1] - dark[:, 1] * bright[:, 0]
        by_role = {"insert": np.ones(len(dark)), "bend_up": dark[:, 0], "bend_left": dark[:, 1], "roll": turn}
        return np.stack([by_role[role] for role in roles], axis=1)

    spots = np.random.default_rng(0).uniform(-0.7, 0.7, (2, 40, 2))
    pictures = np.where([True, False, False], spot_pictures(spots[0], 48), spot_pictures(spots[1], 48))
    after = change(Samples.of(pictures[:, None], commands(pictures), roles))
    np.testing.assert_allclose(after.chunks[:, 0], commands(after.frames[:, 0]), atol=1e-5)


def test_an_invented_past_and_mild_colours_leave_the_newest_frame_true():
    rng, samples = np.random.default_rng(0), spot_samples(30)
    frames = with_invented_past(rng, recoloured(rng, samples.frames[:, 0], mixing=0.1, shading=0), 3)
    np.testing.assert_allclose(spot_offsets(frames[:, 0]), samples.chunks[:, 0, 1:], atol=0.05)
    assert (frames[:, 0] != frames[:, 2]).any()


def test_a_mix_follows_its_shares():
    def constant(m1):
        return Samples.of(np.zeros((1, 1, 2, 2, 3), np.uint8), [[m1, 0, 0]]).draw

    drawn = mix((3, constant(1)), (1, constant(0)), (0, constant(99)))(np.random.default_rng(0), 4000)
    assert drawn.chunks[:, 0, 0].mean() == pytest.approx(0.75, abs=0.03)


def test_even_spacing_keeps_both_ends_and_never_repeats():
    assert evenly(101, 3).tolist() == [0, 50, 100]
    assert evenly(2, 5).tolist() == [0, 1]


def test_gen1_is_70_percent_retained_20_composed_and_10_stop_proxies(workspace):
    sources = Sources(*add_sources(workspace, steps=16))
    spec = tiny_spec(instruction="insert", scale=sources.navigation.manifest.scales)
    drawn = mixture(sources, spec, invented=0)(np.random.default_rng(0), 3000)
    inserting = np.isin(drawn.instructions, instructions.INSERTION)
    advancing = drawn.chunks[:, 0, 0] > 0
    shares = [(~inserting).mean(), (inserting & advancing).mean(), (inserting & ~advancing).mean()]
    assert shares == pytest.approx([0.7, 0.2, 0.1], abs=0.03)
    assert set(drawn.instructions[~inserting]) == {instructions.TRACKING, instructions.NAVIGATION}
    # Tracking spans about 8 units, and is taught in navigation's.
    assert np.abs(drawn.chunks[drawn.instructions == instructions.TRACKING]).max() > 100


def test_a_policy_with_no_instruction_learns_insertion_only_from_insertion_samples(workspace):
    sources = Sources(*add_sources(workspace, steps=16))
    drawn = mixture(sources, gen1_preset(sources).spec, invented=0)(np.random.default_rng(0), 600)
    assert drawn.weights.mean(axis=0) == pytest.approx([0.3, 1, 1], abs=0.06)


def test_invented_openings_are_advanced_on_once_aligned_and_bare_walls_are_not_steered_at(workspace):
    drawn = mixture(Sources(*add_sources(workspace)), tiny_spec(), invented=1)(np.random.default_rng(0), 200)
    forward, bending = drawn.chunks[:, 0, 0], np.abs(drawn.chunks[:, 0, 1:]).max(axis=1) / 120
    assert forward[bending < 0.35] == pytest.approx(17)
    assert forward[bending > 0.7].max() == 0
    assert np.array_equal(drawn.weights[:, 0] == 0, bending == 0)
    assert (bending == 0).mean() == pytest.approx(0.1, abs=0.05)


def test_sources_are_told_apart_by_whether_they_advance(workspace, endorsi):
    assert "needs a tracking dataset" in endorsi("train", "--recipe", "gen1", "--name", "g").err
    add_sources(workspace, episodes=3)
    assert find_sources(workspace).navigation.name == "navigation"
    add_dataset(workspace, "more", episodes=6)
    assert "Name one with --navigation" in endorsi("train", "--recipe", "gen1", "--name", "g").err
