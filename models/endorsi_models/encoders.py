"""Frames to tokens: the half of a policy that sees."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from endorsi_models.resnet import ResNetEncoder
from endorsi_models.small_encoder import SmallEncoder, standardise
from endorsi_models.spec import PolicySpec

IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_DEVIATION = (58.395, 57.12, 57.375)


class Encoder(nn.Module):
    """Float frames [B, T, S, S, 3], 0 to 255, and an instruction for each, to [B, tokens, width]."""

    tokens: int
    width: int

    def forward(self, frames: Tensor, instructions: Sequence[str | None]) -> Tensor:
        raise NotImplementedError

    def deployed(self, instruction: str | None) -> "Encoder":
        """The encoder as a graph holds it: for one instruction, and in operators that can be traced."""
        return self


class ImageEncoder(Encoder):
    """Stacks the frames as channels for a convolutional network, and ignores instructions."""

    def __init__(self, spec: PolicySpec, pretrained: bool) -> None:
        super().__init__()
        self.spec = spec
        self.network: SmallEncoder | ResNetEncoder
        if spec.size == "small":
            self.network = SmallEncoder(3 * spec.frames, spec.side_px, spatial=spec.kind == "act")
        else:
            self.network = ResNetEncoder(spec)
            if pretrained and spec.backbone:
                self.network.adopt_pretrained(spec.backbone)
        self.tokens, self.width = self.network.tokens, self.network.width

    def forward(self, frames: Tensor, instructions: Sequence[str | None]) -> Tensor:
        normalised = standardise(frames) if self.spec.standardise else _imagenet_normalise(frames)
        newest, *earlier = normalised.unbind(1)
        if self.spec.kind == "v2":
            earlier = [newest - frame for frame in earlier]
        # The permuted view is already in channels-last order, which the CPU's convolutions are fastest on.
        tokens: Tensor = self.network(torch.cat([newest, *earlier], -1).permute(0, 3, 1, 2))
        return tokens


def _imagenet_normalise(frames: Tensor) -> Tensor:
    side = int(frames.shape[2])
    mean, deviation = frames.new_tensor(IMAGENET_MEAN * side), frames.new_tensor(IMAGENET_DEVIATION * side)
    return ((frames.flatten(3) - mean) / deviation).reshape(frames.shape)
