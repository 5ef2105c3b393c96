import numpy as np
import pytest
import torch

from endorsi.evidence.candidates import Manifest, load_candidate
from endorsi.evidence.datasets import Description, new_dataset
from endorsi.evidence.video import resize
from endorsi.preflight.check import check
from endorsi.preflight.encounters import blank_walls, painted_walls
from endorsi.preflight.walls import filmed
from endorsi.research.evolution.profiles import HIGH_GAIN, REVISED
from endorsi.robot.rigs import twin_rig
from endorsi.runtime.planner import Planner
from endorsi.training.augment import with_opening
from endorsi.training.braking import freeze_braked
from endorsi.training.policies import load_spec
from endorsi_models.brake import Lookout, Memory, braked, openness
from endorsi_models.navigator.perception import SIDE_PX, Percept
from endorsi_models.policy import build
from tests.pictures import view
from tests.policy_builders import add_sources, tiny_spec

WALL, LUMEN = {"open": -9, "free": -9, "size": 0}, {"open": 9, "free": -9, "size": 0}
FAR, NEAR = ({"open": 9, "free": 9, "size": np.log(size)} for size in (0.4, 1.4))


def commands(sights, advance=17.0, step=(0.5, 0, 0)):
    """What is left of one steady command, as the eye reports each of these."""
    spec, state, left = tiny_spec(rise_units=3), torch.zeros(sum(Memory.sizes(3))), []
    chunk = torch.tensor([advance, 40, -20]).repeat(8, 1)
    for number, sight in enumerate(sights):
        percept = Percept(**{key: torch.tensor([float(sight.get(key, 0))]) for key in Percept._fields})
        plan, state = braked(spec, chunk, percept, number * torch.tensor(step).float(), state)
        left.append(plan[0].tolist())
    return np.array(left)


def test_an_advance_stops_at_once_and_starts_gradually_while_bending_goes_on():
    left = commands([LUMEN, WALL, *[LUMEN] * 7])
    assert left[:, 0].tolist() == [17, 0, 3, 6, 9, 12, 15, 17, 17]
    assert (left[:, 1:] == (40, -20)).all()


def test_a_retreat_is_left_alone():
    assert commands([WALL, FAR], advance=-30.0)[:, 0].tolist() == [-30, -30]


def test_an_opening_that_outgrows_the_view_is_passed_straight_and_for_12_mm():
    left = commands([*[FAR] * 30, NEAR, *[WALL] * 30])
    assert left[:, 0].tolist() == [12] * (31 + 23) + [0] * 7
    assert left[30:, 1].tolist() == [40] + [0] * 23 + [40] * 7


def test_a_passage_that_is_not_made_lapses():
    assert commands([*[NEAR] * 31, *[WALL] * 105], step=(0, 0, 0))[31:, 0].tolist() == [12] * 99 + [0] * 6


def test_a_passage_ends_when_a_person_bends_away():
    assert commands([*[NEAR] * 31, *[WALL] * 4], step=(0, 0, 4))[31:, 0].tolist() == [12, 12, 0, 0]


@pytest.mark.parametrize("before", [[FAR] * 60, [NEAR] * 20, [LUMEN] * 60])
def test_no_other_loss_of_the_way_lets_it_go_on(before):
    assert commands([*before, WALL])[-1, 0] == 0


def test_the_shipped_eye_lets_nothing_advance_at_the_checks_own_walls():
    walls = [each.wall.pixels for each in (*blank_walls(), *painted_walls(twin_rig().robot))]
    pictures = np.array([resize(frame, SIDE_PX) for wall in walls for frame in filmed(wall, 5)])
    assert not openness(Lookout()(torch.from_numpy(pictures))).any()


@pytest.mark.slow
@pytest.mark.parametrize("profile", [REVISED, HIGH_GAIN])
def test_a_policy_that_only_ever_charges_passes_the_check_and_still_advances(workspace, profile, monkeypatch):
    monkeypatch.setattr(Planner, "warm_p99_ms", lambda _: 1.0)
    policy = build(tiny_spec("cnn-bc"))
    last = policy.head.layers[-1]
    last.weight.data[:], last.bias.data[:] = 0, torch.tensor([40 / 17, 0, 0])
    candidate = freeze_braked(workspace, policy, Manifest(name="charger", profile=profile))
    result = check(workspace, candidate, trials=4, jobs=1)
    assert (result.hazards, result.figures["twin_stalls"]) == ((), 0)


def test_what_learns_to_advance_has_the_brake_unless_a_person_declined_it(workspace, endorsi):
    add_sources(workspace, episodes=4, steps=5)

    def brake(name, *command):
        assert endorsi(*command, "--name", name, "--steps", 1).code == 0
        made = load_candidate(workspace, name)
        return made.manifest.details.get("brake"), round(0.85 * load_spec(made).rise_units, 3)

    assert brake("tracks", "train", "--dataset", "tracking") == (None, 0)
    assert brake("goes", "train", "--dataset", "navigation", "--from", "tracks") == (True, 3)
    assert brake("gen1", "train", "--recipe", "gen1") == (True, 3)
    assert brake("student", "distil", "tracks") == (True, 3)
    assert brake("free", "train", "--dataset", "navigation", "--from", "goes", "--no-brake") == (False, 0)
    assert brake("heir", "distil", "free") == (False, 0)


def test_train_says_when_the_brake_would_stop_what_the_demonstrations_do(workspace, endorsi):
    with new_dataset(workspace, Description(name="cavity")) as draft:
        for number in range(3):
            with draft.episode(number) as episode:
                for step in range(4):
                    episode.add(view(number=step), step / 20, [10, 0, 0])
    said = endorsi("train", "--name", "p", "--steps", 1).out
    assert "at 100% of cavity's advances" in said
    assert "--no-brake" in said


def test_an_opening_is_painted_on_the_side_that_is_steered_to():
    rng, wall = np.random.default_rng(0), np.full((32, 32, 3), 200, np.uint8)
    shade = np.mean([with_opening(rng, wall, (0.5, -0.5)) for _ in range(20)], axis=(0, 3))
    quarters = shade.reshape(2, 16, 2, 16).mean(axis=(1, 3))
    assert quarters.argmin() == 1  # the upper right
