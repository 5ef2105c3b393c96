import math
from contextlib import nullcontext

import pytest
import torch
from torch.nn import functional

from endorsi_models.navigator.head import SEARCH_S, Navigator, remembered
from endorsi_models.navigator.perception import CELLS, PLACE_SIZE, Eye, Percept, peaks
from endorsi_models.navigator.route import TURNS, turned
from endorsi_models.navigator.steering import FULL_SPEED, ROLES

BENDING, ROLLING = ROLES[:3], ("insert", "bend_up", "roll")
NO_HINT = (0.0, 0.0)


def seeing(*ways, is_open=True, free=False, size=0.1, place=None):
    """The eye's report of openings at these points, of which the first is on the left, and the main one."""
    shares = peaks(torch.tensor(ways or [NO_HINT]), 0.1)
    sides = torch.zeros(CELLS, 2)
    if len(ways) == 2:
        sides[:, 1] = (shares[0] - shares[1]).sign()
    return Percept(
        ways=(shares.sum(0) + 1e-9).log()[None],
        sides=sides[None],
        main=3 * shares[0][None] / shares[0].max(),
        depth=torch.zeros(1, CELLS),
        open=torch.tensor([9.0 if is_open else -9.0]),
        free=torch.tensor([9.0 if free else -9.0]),
        size=torch.tensor([math.log(size)]),
        room=torch.zeros(1, 2),
        place=(torch.zeros(PLACE_SIZE) if place is None else place)[None],
    )


class OneDevice(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function.__name__ == "matmul":
            assert args[0].device == args[1].device
        return function(*args, **(kwargs or {}))


class Flight:
    """Steps a navigator, and counts its position as a cart would."""

    def __init__(self, roles=BENDING):
        self.navigator = Navigator(roles).requires_grad_(False)
        self.full_speed = torch.tensor([FULL_SPEED[ROLES.index(role)] for role in roles])
        self.position, self.tick, self.state = torch.zeros(len(roles)), 0, None

    def step(self, percept, hint=NO_HINT, times=1):
        for _ in range(times):
            self.state = torch.zeros(self.navigator.state_size) if self.state is None else self.state
            given = (torch.tensor(hint), self.position, torch.tensor(float(self.tick)), self.state)
            command, self.state = self.navigator.step(percept, *given)
            speeds = command * self.full_speed
            self.position, self.tick = self.position + speeds / 20, self.tick + 1
        return speeds.tolist()


@pytest.mark.parametrize("roles", [BENDING, ROLLING])
def test_all_that_training_uses_moves_to_its_device(roles, monkeypatch):
    """`meta` stands in for a GPU. It has no autocast, and lets a product mix devices."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    with OneDevice():
        chunks = Navigator(roles).to("meta")(torch.zeros(2, Eye.tokens, Eye.width, device="meta"), None)
    assert (chunks.device.type, chunks.shape) == ("meta", (2, 8, 3))


@pytest.mark.parametrize("side", [1.0, -1.0])
def test_a_hint_chooses_between_two_openings_and_the_wall_between_is_never_chosen(side):
    _, up, left = Flight().step(seeing((0.0, 0.4), (0.0, -0.4)), hint=(0.0, side))
    assert (up, left) == pytest.approx((0, 30 * side), abs=0.5)


def test_the_next_forks_hint_does_not_swerve_it_at_this_one_but_a_change_of_mind_does():
    flight, fork = Flight(), seeing((0.0, 0.4), (0.0, -0.4))
    flight.step(fork, hint=(0.0, -1.0), times=3)
    flight.step(fork, hint=(0.0, 1.0), times=3)
    assert remembered(flight.state).aim[1] == pytest.approx(-0.4, abs=0.05)
    flight.step(fork, hint=(0.0, 1.0), times=20)
    assert remembered(flight.state).aim[1] == pytest.approx(0.4, abs=0.05)


def test_with_no_hint_it_keeps_to_the_main_way():
    assert Flight().step(seeing((0.0, 0.4), (0.0, -0.4)))[2] == pytest.approx(30, abs=0.5)
    assert Flight().step(seeing((0.0, -0.4), (0.0, 0.4)))[2] == pytest.approx(-30, abs=0.5)


def test_at_the_end_of_its_roll_a_scope_reaches_the_same_plane_the_other_way_round():
    flight = Flight(ROLLING)
    flight.position[2] = 170
    assert flight.step(seeing((0.2, 0.3)))[2] == -90


def test_a_rolling_scope_rolls_towards_a_sideways_opening_the_shorter_way():
    assert Flight(ROLLING).step(seeing((0.2, 0.3)))[2] > 45
    assert Flight(ROLLING).step(seeing((-0.2, 0.3)))[2] < -45
    assert Flight(ROLLING).step(seeing((0.3, 0.0)))[1:] == pytest.approx([30, 0], abs=0.5)


def test_nothing_moves_before_a_way_on_has_been_seen():
    flight = Flight()
    flight.step(seeing((0.5, 0.5), is_open=False), times=40)
    assert not flight.position.any()


def test_at_a_wall_it_stops_at_once_backs_away_and_then_gives_up():
    flight = Flight()
    flight.step(seeing(), times=80)
    before_mm = float(flight.position[0])
    assert flight.step(seeing(is_open=False))[0] == 0
    assert flight.step(seeing(is_open=False), times=round(20 * SEARCH_S)) == [0, 0, 0]
    assert 3 < before_mm - flight.position[0] < 7


def test_only_an_approach_to_a_large_opening_earns_a_short_blind_advance():
    def blind_mm(frames, size):
        flight = Flight()
        flight.step(seeing(free=True, size=size), times=frames)
        before_mm = furthest_mm = float(flight.position[0])
        for _ in range(150):
            flight.step(seeing(is_open=False))
            furthest_mm = max(furthest_mm, float(flight.position[0]))
        return furthest_mm - before_mm

    assert blind_mm(33, size=0.8) == pytest.approx(16, abs=2)
    assert blind_mm(100, size=0.4) == blind_mm(20, size=0.8) == 0


@pytest.mark.parametrize("frames", [2, 25])
@pytest.mark.parametrize("change", [(0, 20, 0), (-8, 0, 0)])
def test_a_person_who_bends_or_backs_away_ends_a_blind_advance(frames, change):
    flight = Flight()
    flight.step(seeing(free=True, size=0.8), times=33)
    assert flight.step(seeing(is_open=False), times=frames)[0] > 0
    flight.position += torch.tensor(change)
    assert flight.step(seeing(is_open=False), times=2)[0] == 0


@pytest.mark.parametrize("true_rate", [0.75, 1.3])
def test_it_stops_where_the_route_looks_as_it_did_although_its_rate_is_wrong(true_rate):
    noise = torch.randn(1, PLACE_SIZE, 25, generator=torch.Generator().manual_seed(0))
    looks = functional.normalize(functional.interpolate(noise, size=140, mode="linear")[0].T, dim=1)
    flight = Flight()
    views = looks[:, None].repeat(1, TURNS, 1)
    flight.navigator.route.learn(torch.arange(140.0), views, torch.zeros(140, 2), stop_mm=100.0)
    for _ in range(360):
        speeds = flight.step(seeing(place=looks[int(true_rate * flight.position[0])]))
    assert (true_rate * float(flight.position[0]), speeds) == (pytest.approx(100, abs=3), [0, 0, 0])


def test_a_routes_hint_turns_with_the_picture_and_survives_being_stored():
    route = Navigator(ROLLING).route
    route.learn(torch.arange(20.0), torch.zeros(20, TURNS, PLACE_SIZE), torch.tensor([[1.0, 0.0]] * 20), 15.0)
    stored = Navigator(ROLLING).route
    stored.load_state_dict(route.state_dict())
    belief = stored.start(torch.tensor(5.0), torch.tensor(0.0))
    belief = stored.moved(belief, torch.tensor(2.0), torch.tensor(90.0))
    # Rolling the scope to the left turns the scene clockwise, so what was above is now on the right.
    assert stored.hint(belief).tolist() == pytest.approx([0, -0.93], abs=0.03)
    assert turned(torch.tensor([1.0, 0.0]), torch.tensor(90.0)).tolist() == pytest.approx([0, -1], abs=1e-6)
    assert float(stored.left_mm(belief)) == pytest.approx(8, abs=1)
