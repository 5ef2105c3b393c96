"""The transformer layer that ACT and the flow-matching head share."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class LayerSize:
    width: int
    heads: int
    feedforward: int


class Attention(nn.Module):
    def __init__(self, size: LayerSize) -> None:
        super().__init__()
        self.heads, self.gain = size.heads, (size.width // size.heads) ** -0.5
        self.query, self.key, self.value, self.merge = (nn.Linear(size.width, size.width) for _ in range(4))

    def forward(self, asking: Tensor, known: Tensor) -> Tensor:
        projected = self.query(asking), self.key(known), self.value(known)
        query, key, value = (
            part.reshape(*part.shape[:2], self.heads, -1).transpose(1, 2) for part in projected
        )
        # Over so few tokens, plain products train faster on a CPU than torch's fused attention.
        answers = ((self.gain * query) @ key.transpose(2, 3)).softmax(-1) @ value
        merged: Tensor = self.merge(answers.transpose(1, 2).flatten(2))
        return merged


class Layer(nn.Module):
    """Pre-normalised self-attention, then attention to a memory if it `reads` one, then a perceptron."""

    def __init__(self, size: LayerSize, reads: bool) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(size.width) for _ in range(3 if reads else 2))
        self.own = Attention(size)
        self.cross = Attention(size) if reads else None
        self.feedforward = nn.Sequential(
            nn.Linear(size.width, size.feedforward), nn.ReLU(), nn.Linear(size.feedforward, size.width)
        )

    def forward(self, tokens: Tensor, memory: Tensor | None) -> Tensor:
        normed = self.norms[0](tokens)
        tokens = tokens + self.own(normed, normed)
        if self.cross is not None:
            tokens = tokens + self.cross(self.norms[2](tokens), memory)
        result: Tensor = tokens + self.feedforward(self.norms[1](tokens))
        return result


class Transformer(nn.Module):
    """Layers over a fixed number of tokens, with learned positions."""

    def __init__(self, size: LayerSize, layers: int, tokens: int, *, reads: bool = False) -> None:
        super().__init__()
        self.positions = nn.Parameter(0.5 * torch.randn(tokens, size.width))
        self.layers = nn.ModuleList(Layer(size, reads) for _ in range(layers))
        self.norm = nn.LayerNorm(size.width)

    def forward(self, tokens: Tensor, memory: Tensor | None = None) -> Tensor:
        tokens = tokens + self.positions
        for layer in self.layers:
            tokens = layer(tokens, memory)
        result: Tensor = self.norm(tokens)
        return result
