"""A 3 x 3 convolution in a quarter of the multiplications, for training in float32 on a CPU.

This is Winograd's F(4 x 4, 3 x 3), as given by Lavin and Gray (2016). Each 6 x 6 tile of the input and each
kernel is taken to 36 points, where a convolution is one product, and the products are taken back to 4 x 4
outputs. It differs from torch's convolution by a few parts in a million.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

TILE = 4  # the side of its outputs


def _on_both_axes(rows: list[list[float]]) -> Tensor:
    matrix = torch.tensor(rows, dtype=torch.float64)
    return torch.kron(matrix, matrix).float()


FROM_WINDOW = _on_both_axes(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
FROM_KERNEL = _on_both_axes(
    [
        [1 / 4, 0, 0],
        [-1 / 6, -1 / 6, -1 / 6],
        [-1 / 6, 1 / 6, -1 / 6],
        [1 / 24, 1 / 12, 1 / 6],
        [1 / 24, -1 / 12, 1 / 6],
        [0, 0, 1],
    ]
)
TO_TILE = _on_both_axes([[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]])


def suits(features: Tensor) -> bool:
    """bfloat16 is too coarse for it, a GPU's library has its own, and a graph must hold a plain `Conv`."""
    return features.is_cpu and torch.is_grad_enabled() and not torch.is_autocast_enabled("cpu")


def convolve(features: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """As `conv2d` with a padding of 1, for square [B, C, S, S] features."""
    kernels = _mixed(FROM_KERNEL, weight.permute(2, 3, 0, 1).flatten(0, 1))
    result: Tensor = _Convolution.apply(features, kernels)  # type: ignore[no-untyped-call]
    return result + bias[:, None, None]


class _Convolution(torch.autograd.Function):
    """Autograd's own gradient of overlapping windows would cost all that is gained."""

    @staticmethod
    def forward(context: Any, features: Tensor, kernels: Tensor) -> Tensor:
        windows = _mixed(FROM_WINDOW, _cut(features, margin=1))
        context.save_for_backward(windows, kernels)
        return _pasted(_mixed(TO_TILE, windows @ kernels.mT), features.shape, margin=0)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        windows, kernels = context.saved_tensors
        products = _mixed(TO_TILE.T, _cut(gradient, margin=0))
        by_features = _pasted(_mixed(FROM_WINDOW.T, products @ kernels), gradient.shape, margin=1)
        return by_features, products.mT @ windows


def _mixed(matrix: Tensor, layers: Tensor) -> Tensor:
    """`matrix` applied along the first axis."""
    return (matrix @ layers.flatten(1)).reshape(-1, *layers.shape[1:])


def _cut(features: Tensor, margin: int) -> Tensor:
    """[B, C, S, S] to [pixels of a tile, tiles, C]. Each tile takes a `margin` from its neighbours."""
    size, spare = TILE + 2 * margin, -features.shape[2] % TILE
    padded = functional.pad(features.permute(0, 2, 3, 1), (0, 0, *(margin, margin + spare) * 2))
    tiles = padded.unfold(1, size, TILE).unfold(2, size, TILE)
    return tiles.permute(4, 5, 0, 1, 2, 3).reshape(size**2, -1, features.shape[1])


def _pasted(tiles: Tensor, like: torch.Size, margin: int) -> Tensor:
    """The reverse of `_cut`, for pictures of this shape. Where margins overlap, they add."""
    count, _, side, _ = like
    size, across = TILE + 2 * margin, math.ceil(side / TILE)
    pixels = tiles.reshape(size, size, count, across, across, -1)
    padded_side = across * TILE + 2 * margin
    whole = tiles.new_zeros(count, padded_side, padded_side, tiles.shape[2])
    for row in range(size):
        for column in range(size):
            whole[:, row::TILE, column::TILE][:, :across, :across] += pixels[row, column]
    return whole[:, margin : margin + side, margin : margin + side].permute(0, 3, 1, 2)
