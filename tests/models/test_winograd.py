import pytest
import torch
from torch.nn import functional

from endorsi_models import winograd
from endorsi_models.resnet import ResidualBlock


@pytest.mark.parametrize("side", [1, 2, 4, 7, 13, 16])
def test_the_values_and_gradients_are_those_of_a_convolution(side):
    torch.manual_seed(side)
    given = [torch.randn(shape, requires_grad=True) for shape in ((3, 5, side, side), (6, 5, 3, 3), (6,))]
    direction = torch.randn(3, 6, side, side)
    ours, plain = winograd.convolve(*given), functional.conv2d(*given, padding=1)
    torch.testing.assert_close(
        (ours, *torch.autograd.grad(ours, given, direction)),
        (plain, *torch.autograd.grad(plain, given, direction)),
        rtol=1e-4,
        atol=1e-3,
    )


@pytest.mark.parametrize(
    ("learning", "bf16", "plain"), [(True, False, 0), (True, True, 2), (False, False, 2)]
)
def test_a_resnet_uses_it_only_to_learn_in_float32(learning, bf16, plain):
    with (
        torch.profiler.profile() as profile,
        torch.set_grad_enabled(learning),
        torch.autocast("cpu", torch.bfloat16, enabled=bf16),
    ):
        ResidualBlock(4, 4)(torch.randn(1, 4, 8, 8))
    assert [event.name for event in profile.events()].count("aten::convolution") == plain
