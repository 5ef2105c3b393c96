"""What one frame shows: the ways on, whether any is open, and what sort of place this is.

A point of the picture is (up, left) from its centre, in half-sides, as a hint is.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from endorsi_models.encoders import Encoder

SIDE_PX = 64
MAP_SIDE = 16
CELLS = MAP_SIDE**2
WIDTH = 32
SCENE_TOKENS = 6
PLACE_SIZE = 64
FLOOR = 8.0  # grey levels, which keep a blank view blank
# How strongly a whole hint prefers the opening on its side: the logits of the two differ by twice this.
HINT_GAIN = 3.0


def points(side: int) -> Tensor:
    """The centres of a square's cells, row by row: [side * side, 2]."""
    centres = 1 - (torch.arange(side) + 0.5) * 2 / side
    return torch.cartesian_prod(centres, centres)


class Percept(NamedTuple):
    ways: Tensor  # [B, CELLS]: logits of where to aim, with a peak for each way on
    sides: Tensor  # [B, CELLS, 2]: on which side of its fork the way through each cell lies
    main: Tensor  # [B, CELLS]: added to `ways`, this prefers the wider and straighter to a side branch
    depth: Tensor  # [B, CELLS]: log distance, less its mean. Learning it teaches shape apart from colour.
    open: Tensor  # [B]: logit that a way on is in view
    free: Tensor  # [B]: logit that no wall guides the shaft, as before a panel
    size: Tensor  # [B]: log of the radius of such an opening, in half-sides
    room: Tensor  # [B, 2]: away from the nearest wall; 0 in the middle of a lumen, and 1 at its wall
    place: Tensor  # [B, PLACE_SIZE]: a unit vector, alike for views of one place at one roll

    def hinted(self, hint: Tensor) -> Tensor:
        """`ways` for someone who wants the opening on the side `hint`, [B, 2]."""
        return self.ways + HINT_GAIN * (self.sides * hint[:, None]).sum(-1)

    def wanted(self, hint: Tensor) -> Tensor:
        """As `hinted`, for a hint of any length. The less of one there is, the more it means the main way."""
        length = (hint.square().sum(1, keepdim=True) + 1e-12).sqrt()
        return self.hinted(hint / length.clamp(min=1)) + (1 - length).relu() * self.main


def peaks(aims: Tensor, sd: float) -> Tensor:
    """[..., 2] points as [..., CELLS] shares that add up to one."""
    return torch.softmax(-0.5 * (points(MAP_SIDE) - aims[..., None, :]).square().sum(-1) / sd**2, -1)


def _layer(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding=min(kernel - 1, 1))
    nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
    return nn.Sequential(convolution, nn.ReLU(inplace=True))


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


class Eye(Encoder):
    """A small U-Net. Its tokens are one for each cell of the map, and then those of the whole scene."""

    disc: Tensor
    tokens, width = CELLS + SCENE_TOKENS, WIDTH

    def __init__(self) -> None:
        super().__init__()
        # Scopes mask the corners each in their own way, and a disc looks the same however it is turned.
        disc = (points(SIDE_PX).norm(dim=1) < 1).float().repeat_interleave(3)
        self.register_buffer("disc", disc.reshape(SIDE_PX, -1), persistent=False)
        self.fine = nn.Sequential(_layer(4, 16, 4, 2), _layer(16, 32, stride=2), _layer(32, 32))
        self.middle = nn.Sequential(_layer(32, 64, stride=2), _layer(64, 64))
        self.coarse = nn.Sequential(_layer(64, 96, stride=2), _layer(96, 96))
        self.scene = nn.Sequential(nn.Flatten(), nn.Linear(96 * 16, SCENE_TOKENS * WIDTH), nn.ReLU())
        self.rising = nn.ModuleList(
            [nn.Conv2d(96, 64, 1), _layer(64, 48), nn.Conv2d(48, 32, 1), _layer(32, WIDTH)]
        )

    def forward(self, frames: Tensor, instructions: Sequence[str | None] = ()) -> Tensor:
        fine = self.fine(self._standardised(frames[:, 0]))
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        middle = self.rising[1](middle + _doubled(self.rising[0](coarse)))
        fine = self.rising[3](fine + _doubled(self.rising[2](middle)))
        cells = fine.permute(0, 2, 3, 1).flatten(1, 2)
        return torch.cat([cells, self.scene(coarse).reshape(-1, SCENE_TOKENS, WIDTH)], 1)

    def _standardised(self, pictures: Tensor) -> Tensor:
        """Three planes without the disc's mean colour and contrast, and one that keeps how dark each part is.

        Blood darkens green and blue as much as a way on does, but only distance darkens every colour.
        """
        rows, count = pictures.flatten(2) * self.disc, self.disc.sum()
        colour = rows.sum(1).reshape(-1, SIDE_PX, 3).sum(1) * (3 / count)
        centred = (rows - colour.repeat(1, SIDE_PX)[:, None]) * self.disc
        contrast = (centred.square().sum((1, 2), keepdim=True) / count).sqrt()
        red, green, blue = pictures.unbind(3)
        inside = self.disc[:, ::3]
        level = (red.maximum(green).maximum(blue) + FLOOR) * inside
        shade = (level * (count / 3) / level.sum((1, 2), keepdim=True) + 1 - inside).log()
        planes = [(centred / (contrast + FLOOR)).reshape(pictures.shape), 2 * shade[..., None]]
        return torch.cat(planes, 3).permute(0, 3, 1, 2)


class Reading(nn.Module):
    """From the eye's tokens to a `Percept`."""

    def __init__(self) -> None:
        super().__init__()
        self.cell = nn.Linear(WIDTH, 5)
        self.scene = nn.Sequential(nn.Linear(SCENE_TOKENS * WIDTH, 64), nn.ReLU(), nn.Linear(64, 5))
        self.place = nn.Sequential(
            nn.Linear(SCENE_TOKENS * WIDTH, 192), nn.ReLU(), nn.Linear(192, PLACE_SIZE)
        )

    def forward(self, tokens: Tensor) -> Percept:
        with torch.autocast(tokens.device.type, enabled=False):
            cell = self.cell(tokens[:, :CELLS].float())
            whole = tokens[:, CELLS:].float().flatten(1)
            scene, place = self.scene(whole), functional.normalize(self.place(whole), dim=1)
        return Percept(
            ways=cell[..., 0],
            sides=cell[..., 1:3],
            main=cell[..., 3],
            depth=cell[..., 4],
            open=scene[:, 0],
            free=scene[:, 1],
            size=scene[:, 2],
            room=scene[:, 3:],
            place=place,
        )
