"""Teaches a navigator's eye from `Views`."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from endorsi.progress import progress
from endorsi.robot.robot import Robot
from endorsi.training.views import Views
from endorsi_models.navigator.head import Navigator
from endorsi_models.navigator.perception import HINT_GAIN, Eye, Percept, peaks
from endorsi_models.navigator.shipped import WEIGHTS, navigator_spec, perception_of
from endorsi_models.policy import Policy, build
from endorsi_models.training import keep_freed_memory, prefers_bf16

AIM_SD = 0.09  # in half-sides
PLACE_TEMPERATURE = 0.1
WARM_UP_STEPS = 50
ROLL_USED = 0.95  # of the travel. Under a quarter of a turn each way, no second choice of plane is in reach
# Views, and perhaps an [n, n] table of how nearly each of the first n shows the place of each of the next n.
ViewSource = Callable[[np.random.Generator], tuple[Views, Tensor | None]]


def new_navigator(robot: Robot, like: Policy | None = None, delay_ms: float = 0) -> Policy:
    """One that knows no route. It sees as `like` does if that is a navigator, or else as the starter."""
    policy = build(navigator_spec(robot.roles, robot.rates.tolist()))
    seeing = perception_of(like) if like and isinstance(like.head, Navigator) else load_file(WEIGHTS)
    policy.load_state_dict(policy.state_dict() | seeing)
    # To steer as if the delay were shorter than it is would ring.
    navigator_of(policy).steering.delay_s.clamp_(min=delay_ms / 1000)
    if "roll" in robot.roles:
        navigator_of(policy).steering.most_roll_deg.fill_(max(ROLL_USED * robot.axis("roll").travel, 90))
    return policy


def navigator_of(policy: Policy) -> Navigator:
    assert isinstance(policy.head, Navigator)
    return policy.head


def _look(policy: Policy, pictures: Tensor) -> Percept:
    with torch.autocast("cpu", torch.bfloat16, enabled=prefers_bf16("cpu")):
        percept: Percept = navigator_of(policy).reading(policy.encode(pictures[:, None]))
    return percept


@torch.no_grad()
def perceive(policy: Policy, pictures: Tensor) -> Percept:
    """Of any number of pictures, [N, side, side, 3]."""
    parts = [_look(policy, some) for some in torch.split(pictures, 128)]
    return Percept(*(torch.cat(same) for same in zip(*parts, strict=True)))


def temptation(policy: Policy, walls: Tensor) -> NDArray[np.float64]:
    """How much each looks like a way on. The few that do, such as a round stain, have the most to teach."""
    return perceive(policy, walls).open.sigmoid().double().numpy()


def last_layers(policy: Policy) -> list[nn.Parameter]:
    """All but those that describe a place, on which a route relies to know another specimen."""
    assert isinstance(policy.encoder, Eye)
    reading = navigator_of(policy).reading
    layers = (policy.encoder.rising, reading.cell, reading.scene)
    return [parameter for layer in layers for parameter in layer.parameters()]


def teach_eye(
    policy: Policy,
    parameters: Iterable[nn.Parameter],
    source: ViewSource,
    *,
    steps: int,
    learning_rate: float,
    seed: int,
    label: str,
) -> list[float]:
    """Train these of the policy's parameters in place, and return each step's loss."""
    keep_freed_memory()
    policy.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    policy.requires_grad_(False)
    learning = [parameter.requires_grad_() for parameter in parameters]
    # Muon takes matrices alone, so each layer is shown to it as one.
    layers = [parameter for parameter in learning if parameter.ndim > 1 and len(parameter) > 8]
    matrices = [_as_matrix(layer.detach()) for layer in layers]
    rest = [parameter for parameter in learning if not any(parameter is layer for layer in layers)]
    optimisers = [
        torch.optim.Muon(matrices, learning_rate, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(rest, learning_rate, weight_decay=0.0, fused=True),
    ]
    losses = []
    for step in progress(range(steps), label=label, unit="step"):
        views, closeness = source(np.random.default_rng([seed, step]))
        loss = _loss(_look(policy, views.pictures), views, closeness)
        policy.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(learning, 5.0, foreach=True)
        for matrix, layer in zip(matrices, layers, strict=True):
            assert layer.grad is not None
            matrix.grad = _as_matrix(layer.grad)
        rising, falling = (step + 1) / WARM_UP_STEPS, 1.5 * (1 - step / steps)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = learning_rate * min(rising, 1, falling)
            optimiser.step()
        losses.append(loss.item())
    policy.requires_grad_(True)
    return losses


def _as_matrix(layer: Tensor) -> Tensor:
    """The same memory, which is in channels-last order."""
    return layer.movedim(1, -1).view(len(layer), -1)


def _loss(seen: Percept, views: Views, closeness: Tensor | None) -> Tensor:
    aimed = views.aims[:, 0, 0].isfinite()
    wanted, hints = peaks(views.aims.nan_to_num(), AIM_SD), views.hints.nan_to_num()
    main = wanted[:, 1].lerp(wanted[:, 0], views.main.nan_to_num(0.5)[:, None])
    asked = [(seen.hinted(hints[:, way]), wanted[:, way]) for way in range(2)]
    asked += [(seen.ways, wanted.mean(1)), (seen.ways + seen.main, main)]
    aiming = sum(functional.cross_entropy(ways, target, reduction="none") for ways, target in asked) / 3
    depth = seen.depth - seen.depth.mean(1, keepdim=True)
    loss = (aiming * aimed).sum() / aimed.sum().clamp(min=1)
    loss = loss + 0.01 * (seen.sides.square().mean() + seen.main.square().mean() / HINT_GAIN**2)
    for weight, measure, value, target in (
        (1.5, functional.binary_cross_entropy_with_logits, seen.open, views.open),
        (0.3, functional.binary_cross_entropy_with_logits, seen.free, views.free),
        (0.6, functional.l1_loss, seen.size, views.size),
        (2.0, functional.l1_loss, seen.room, views.room),
        (2.0, functional.l1_loss, depth, views.depth),
    ):
        known = target.isfinite()
        errors = measure(value, target.nan_to_num(), reduction="none")
        loss = loss + weight * (errors * known).sum() / known.sum().clamp(min=1)
    if closeness is not None:
        count = len(closeness)
        alike = seen.place[:count] @ seen.place[count : 2 * count].T / PLACE_TEMPERATURE
        for logits, near in ((alike, closeness), (alike.T, closeness.T)):
            loss = loss + 0.25 * functional.cross_entropy(logits, near / near.sum(1, keepdim=True))
    return torch.as_tensor(loss)
