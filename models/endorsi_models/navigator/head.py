"""The navigator's head: it reads the eye, follows its route or a person's hint, and remembers."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from endorsi_core import CHUNK_STEPS, SECOND_NS, TICK_NS
from endorsi_models.heads.base import Head
from endorsi_models.navigator.passage import PASSAGE_SIZES, THROUGH_MM_S, passing
from endorsi_models.navigator.perception import Percept, Reading
from endorsi_models.navigator.route import NEVER_MM, TURNS, Route
from endorsi_models.navigator.steering import FULL_SPEED, ROLES, Steering
from endorsi_models.spec import Roles

TICK_S = TICK_NS / SECOND_NS
# Between these chances that a way on is in view, it comes to advance, to believe it, and to steer.
ADVANCE_FROM, BELIEVE_FROM, STEER_FROM = (0.95, 0.98), (0.8, 0.95), (0.15, 0.35)
RISE_MM_S = 3.0  # in a tick
# Near the stop, insertion is what would cover the rest in this time, down to a creep.
BRAKING_S, CREEP_MM_S = 0.6, 2.0
# With the way on lost, it steers towards where that was for so long, and after a while it backs away.
SEARCH_S, BACK_AFTER_S, BACK_MM_S = 3.0, 1.0, 3.0
# A tip swings inwards as it bends, so heading straight for the way on would cut every corner.
KEEP_OFF = 0.35
# A person may give the next fork's hint before this fork is passed. So a hint gives way to an opposite one
# only over this distance, or in this time.
HINT_TURNS_MM, HINT_TURNS_S = 8.0, 2.0
MEMORY_SIZES = (1, 1, 4, 4, 2, 1, 1, sum(PASSAGE_SIZES), 2)


class Memory(NamedTuple):
    """The parts of the graph's `state`, in order."""

    begun: Tensor  # 0 at the first frame
    tick: Tensor
    sent: Tensor  # the position, half a delay ago
    seen: Tensor  # the position that the picture shows
    aim: Tensor
    speed_mm_s: Tensor
    search_s: Tensor  # what is left of `SEARCH_S`
    passage: Tensor  # a `Passage`
    hint: Tensor  # the person's, as it was followed
    belief: Tensor  # [places, TURNS]


def remembered(state: Tensor) -> Memory:
    fixed = sum(MEMORY_SIZES)
    return Memory._make([*torch.split(state[:fixed], list(MEMORY_SIZES)), state[fixed:].reshape(-1, TURNS)])


def ramp(value: Tensor, edges: tuple[float, float]) -> Tensor:
    return ((value - edges[0]) / (edges[1] - edges[0])).clamp(0, 1)


def _between(start: Tensor, end: Tensor, share: Tensor) -> Tensor:
    return start + share * (end - start)


def _held(last: Tensor, hint: Tensor, fed_mm: Tensor, passed_s: Tensor) -> Tensor:
    """The hint to follow, from the one that was followed and the one that is given."""
    kept = torch.exp(-fed_mm / HINT_TURNS_MM - passed_s / HINT_TURNS_S) * ((last * hint).sum() < 0).float()
    return _between(hint, last, kept)


class Navigator(Head):
    """`step` is the policy. `forward` is its reflex, with no memory or hint, which a recipe can train."""

    _to_axes: Tensor

    def __init__(self, roles: Roles) -> None:
        super().__init__()
        self.reading, self.steering, self.route = Reading(), Steering(roles), Route()
        self.pace = nn.Parameter(torch.zeros(()))
        self.placement = torch.eye(len(ROLES))[[ROLES.index(role) for role in roles]]
        self.register_buffer("_to_axes", (self.placement / torch.tensor(FULL_SPEED)).T, persistent=False)

    @property
    def state_size(self) -> int:
        # The exporter cannot handle an empty tensor, so there is a belief even with no route.
        return sum(MEMORY_SIZES) + max(self.route.places, 1) * TURNS

    def forward(self, tokens: Tensor, noise: Tensor) -> Tensor:
        with torch.autocast(tokens.device.type, enabled=False):
            percept = self.reading(tokens)
            aim = self.steering.aim(percept.ways)
            error_deg = self.steering.error_deg(aim + KEEP_OFF * percept.room)
            nearness = percept.free.sigmoid() * percept.size.exp()
            at_rest = aim.new_zeros(len(tokens), len(ROLES))
            motion = self.steering.motion(error_deg, nearness, at_rest, at_rest)
            # A recipe that wants less speed must not get it by teaching the eye to doubt every way on.
            speed = self._paced(motion[:, :1]) * percept.open.detach().sigmoid()[:, None]
            motion = torch.cat([speed, motion[:, 1:]], 1)
            return (motion @ self._to_axes)[:, None].repeat(1, CHUNK_STEPS, 1)

    def _paced(self, speed_mm_s: Tensor) -> Tensor:
        """The factor lets `pace` move within the few hundred small steps of a head's update."""
        return speed_mm_s * torch.exp(30 * self.pace)

    def loss(self, tokens: Tensor, target: Tensor, noise: Tensor) -> Tensor:
        return (self.forward(tokens, noise) - target).abs()

    def step(
        self, percept: Percept, hint: Tensor, position: Tensor, tick: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor]:
        """One frame's command, in normalised units, and the next state."""
        last, position = remembered(state), position @ self.placement
        passed_s = (tick - last.tick).clamp(0, CHUNK_STEPS) * TICK_S
        # Two lags in a row stand in for the delay, at any frame rate.
        share = passed_s / (passed_s + self.steering.delay_s / 2)
        before = _between(position, last.seen, last.begun)
        sent = _between(_between(position, last.sent, last.begun), position, share)
        seen = _between(before, sent, share)
        moved, pending = seen - before, position - seen

        held = _held(last.hint, hint, moved[0].abs(), passed_s)
        belief, left_mm = last.belief, torch.tensor(NEVER_MM)
        if self.route.places:
            roll_gain = self.steering.roll_gain
            belief = belief + (1 - last.begun) * self.route.start(seen[0], roll_gain * seen[3])
            by_mm = self.route.stride(belief, before[0]) * moved[0]
            belief = self.route.updated(belief, percept.place[0], by_mm, roll_gain * moved[3])
            hint = hint + (1 - hint.abs().sum().clamp(max=1)) * self.route.hint(belief)
            left_mm = self.route.left_mm(belief) - pending[0]
        else:
            hint = held

        chance = percept.open.sigmoid()
        advance, believed, steer = (ramp(chance, edges) for edges in (ADVANCE_FROM, BELIEVE_FROM, STEER_FROM))
        ways = self.steering.held_on(percept.wanted(hint[None]), last.aim, last.search_s / SEARCH_S)
        aim = _between(last.aim, self.steering.aim(ways)[0], steer)
        passage, to_panel = passing(
            self.steering, last.passage, percept, aim, believed, passed_s, moved, position
        )
        in_lumen = self.steering.error_deg(aim + KEEP_OFF * percept.room[0])
        error_deg = _between(in_lumen, to_panel, passage.free)
        motion = self.steering.motion(error_deg[None], passage.size, seen[None], pending[None])[0]

        blind = (passage.through_mm > 0).float()
        sighted = (4 * believed).clamp(max=1)
        search_s = (last.search_s + passed_s * (2 * sighted - 1)).clamp(0, SEARCH_S) * (1 - blind)
        searching = ramp(search_s, (0, 0.25))
        backing = searching * (1 - sighted) * ramp(SEARCH_S - search_s, (BACK_AFTER_S, BACK_AFTER_S + 0.25))

        braking_mm_s = (left_mm / BRAKING_S).clamp(min=CREEP_MM_S)
        most_mm_s = torch.minimum(last.speed_mm_s.relu() + RISE_MM_S, braking_mm_s)
        sighted_mm_s = advance.maximum(believed * passage.aimed) * self._paced(motion[0])
        blind_mm_s = self.steering.cruise_mm_s.clamp(max=THROUGH_MM_S)
        wanted_mm_s = _between(sighted_mm_s, blind_mm_s, blind)
        speed = torch.minimum(wanted_mm_s, most_mm_s) - backing * BACK_MM_S
        steering = motion[1:] * torch.maximum(steer, searching) * (1 - blind)
        speeds = torch.cat([speed, steering]) * (left_mm > 0.5).float()
        now = Memory(
            torch.ones(1), tick[None], sent, seen, aim, speeds[:1], search_s, torch.cat(passage), held, belief
        )
        return speeds @ self._to_axes, torch.cat([part.flatten() for part in now])
