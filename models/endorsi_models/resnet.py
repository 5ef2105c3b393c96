"""ResNet-18, the encoder of the paper's policies at their published size.

Its layers are named as in transformers' `ResNetModel`, whose weights it reads.
"""

import math
from collections import OrderedDict
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from endorsi_models import winograd
from endorsi_models.errors import ModelError
from endorsi_models.small_encoder import Keypoints
from endorsi_models.spec import PolicySpec

WIDTHS = (64, 64, 128, 256, 512)  # of the stem, and of each stage
WIDTH = WIDTHS[-1]
DIFFUSION_KEYPOINTS = 32


class NormalisedConvolution(nn.Module):
    """A convolution and a batch normalisation whose statistics stay as pretrained, as they do in ACT."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
        nn.init.kaiming_normal_(self.convolution.weight, mode="fan_out", nonlinearity="relu")
        self.normalization = nn.BatchNorm2d(outputs)

    def forward(self, features: Tensor) -> Tensor:
        layer, norm = self.convolution, self.normalization
        assert norm.running_mean is not None
        assert norm.running_var is not None
        # Scaling the weights costs far less than scaling every picture's features, forwards and back.
        gain = norm.weight / (norm.running_var + norm.eps).sqrt()
        weight, bias = layer.weight * gain.reshape(-1, 1, 1, 1), norm.bias - gain * norm.running_mean
        if layer.kernel_size == (3, 3) and layer.stride == (1, 1) and winograd.suits(features):
            return winograd.convolve(features, weight, bias)
        return functional.conv2d(features, weight, bias, layer.stride, layer.padding)


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.shortcut = nn.Identity() if stride == 1 else NormalisedConvolution(inputs, outputs, 1, stride)
        self.layer = nn.ModuleList(
            [NormalisedConvolution(inputs, outputs, 3, stride), NormalisedConvolution(outputs, outputs, 3)]
        )

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.layer[1](self.layer[0](features).relu_())
        return change.add_(self.shortcut(features)).relu_()


def _chain(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


def _resnet_18(channels: int) -> nn.Sequential:
    stem = _chain(
        embedder=NormalisedConvolution(channels, WIDTHS[0], 7, 2),
        pooler=nn.MaxPool2d(3, 2, 1),
        activation=nn.ReLU(),  # the same as before the pooling, on a quarter of the numbers
    )
    stages = (
        _chain(layers=nn.Sequential(ResidualBlock(inputs, outputs), ResidualBlock(outputs, outputs)))
        for inputs, outputs in pairwise(WIDTHS)
    )
    return _chain(embedder=stem, encoder=_chain(stages=nn.Sequential(*stages)))


class ResNetEncoder(nn.Module):
    """[B, C, S, S] to tokens: one per cell for ACT, keypoints for Diffusion Policy, else the mean."""

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__()
        self.kind = spec.kind
        self.resnet = _resnet_18(3 * spec.frames)
        side = math.ceil(spec.side_px / 32)
        self.tokens, self.width = (side**2 if spec.kind == "act" else 1), WIDTH
        if spec.kind == "diffusion":
            self.keypoints = nn.Sequential(nn.Conv2d(WIDTH, DIFFUSION_KEYPOINTS, 1), Keypoints(side))
            self.width = 3 * DIFFUSION_KEYPOINTS

    def adopt_pretrained(self, name: str) -> None:
        # transformers takes seconds to import, and a policy that is already trained has no use for it.
        from endorsi_models.pretrained import load_pretrained

        weights = load_pretrained(name, ("resnet",)).state_dict()
        stem = "embedder.embedder.convolution.weight"
        # The extra channels start at zero weight, so the pretrained features are intact at the first step.
        widened = torch.zeros_like(self.resnet.state_dict()[stem])
        try:
            widened[:, :3] = weights[stem]
            self.resnet.load_state_dict(weights | {stem: widened})
        except RuntimeError as error:
            raise ModelError(f"the backbone {name} is not a ResNet-18. Name one that is.") from error

    def forward(self, image: Tensor) -> Tensor:
        cells: Tensor = self.resnet(image)
        if self.kind == "act":
            return cells.flatten(2).transpose(1, 2)
        pooled: Tensor = self.keypoints(cells) if self.kind == "diffusion" else cells.mean((2, 3))
        return pooled[:, None]
