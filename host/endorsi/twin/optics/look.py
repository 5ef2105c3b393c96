"""Everything about a picture but its geometry, drawn from ranges wide enough to cover real scopes."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from endorsi.robot.rig_tables import Lens
from endorsi.twin.optics.radiance import Lamp
from endorsi.twin.optics.tissue import Material

Kind = Literal["tissue", "bench", "any"]
Mask = Literal["none", "round", "octagon"]

MASKS: tuple[Mask, ...] = ("none", "round", "octagon")
PALE_TISSUE, DARK_TISSUE = np.array([0.88, 0.56, 0.46]), np.array([0.55, 0.085, 0.06])
# Grey, white, yellow, skin-coloured and pink plastics and rubbers.
PHANTOMS = ((0.45, 0.45, 0.47), (0.85, 0.85, 0.8), (0.85, 0.7, 0.25), (0.85, 0.58, 0.4), (0.9, 0.4, 0.45))


@dataclass(frozen=True)
class Processing:
    """What the camera does with the light."""

    brightness: float  # the mean radiance that automatic exposure aims for
    automatic: float  # 1 if it gets there, 0 for a fixed exposure
    lag_s: float
    shoulder: float  # 0 lets highlights clip
    gamma: float  # on top of the usual one
    black: float  # the level of no light
    balance: tuple[float, float, float]
    blur: float  # a standard deviation, as a share of the frame
    softness: float  # 1 shows the blurred picture; below 0, edges are sharpened instead
    ghosting: float  # the share of the last frame that stays
    noise: float  # a standard deviation, in levels


@dataclass(frozen=True)
class Look:
    material: Material
    lamp: Lamp
    lens: Lens
    processing: Processing
    mask: Mask
    mask_size: float  # to the circle or the cut corners, where the frame's side is at 1
    fluid: float  # the share of the time for which the lens is smeared
    bubbles: float


def draw_look(rng: np.random.Generator, kind: Kind = "any") -> Look:
    """`any` is for lumens of tissue or of any phantom's material, and `bench` is for panels."""
    is_tissue = kind == "tissue" or (kind == "any" and rng.random() < 0.65)
    mask = MASKS[rng.integers(len(MASKS))]
    wet = kind != "bench" and rng.random() < 0.5
    return Look(
        material=_tissue(rng) if is_tissue else _plastic(rng, kind),
        lamp=_lamp(rng, kind, is_tissue),
        lens=Lens(fov_deg=rng.uniform(70, 130), distortion=rng.uniform(0, 0.3)),
        processing=_processing(rng),
        mask=mask,
        mask_size=rng.uniform(0.94 if mask == "round" else 1.02, 1.25),
        fluid=wet * rng.uniform(0, 0.25),
        bubbles=wet * rng.uniform(0, 0.4),
    )


def _spread(rng: np.random.Generator, low: float, high: float) -> float:
    """Evenly in the logarithm."""
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _tissue(rng: np.random.Generator) -> Material:
    colour = PALE_TISSUE * (DARK_TISSUE / PALE_TISSUE) ** rng.random() * rng.uniform(0.88, 1.12, 3)
    red, green, blue = colour.tolist()
    return Material(
        red,
        green,
        blue,
        pale=rng.uniform(0, 0.55),
        mottling=rng.uniform(0.05, 0.6),
        vessels=rng.uniform(0, 1.1),
        mucus=max(rng.uniform(-0.3, 0.3), 0),
        wet=rng.uniform(0.1, 1.2),
        bumps=rng.uniform(0.2, 1.2),
        scale=_spread(rng, 0.5, 1.8),
        pattern=rng.uniform(0, 100),
    )


def _plastic(rng: np.random.Generator, kind: Kind) -> Material:
    colour = PHANTOMS[rng.integers(len(PHANTOMS))] * rng.uniform(0.85, 1.1, 3)
    if rng.random() < 0.25:
        colour = rng.uniform(0.1, 0.9, 3)
    red, green, blue = (0.9, 0.9, 0.9) if kind == "bench" else colour.tolist()
    return Material(
        red,
        green,
        blue,
        pale=max(rng.uniform(-0.4, 0.4), 0),
        mottling=_spread(rng, 0.02, 0.15 if kind == "bench" else 0.8),
        vessels=0.0 if kind == "bench" else max(rng.uniform(-2, 1), 0),
        mucus=0.0,
        wet=_spread(rng, 0.01, 0.3 if kind == "bench" else 1.0),
        bumps=_spread(rng, 0.03, 0.3 if kind == "bench" else 1.0),
        scale=_spread(rng, 0.4, 2.5),
        pattern=rng.uniform(0, 100),
    )


def _lamp(rng: np.random.Generator, kind: Kind, is_tissue: bool) -> Lamp:
    right_mm, down_mm = rng.uniform(-1.5, 1.5, 2).tolist()
    # A room lights a bench, and shines through some phantoms.
    room = _spread(rng, 0.02, 1.5) if kind == "bench" else max(rng.uniform(-0.1, 0.05), 0) * (not is_tissue)
    return Lamp(
        right_mm,
        down_mm,
        falloff=min(rng.uniform(0.35, 1.4), 1),
        spot=rng.uniform(0, 0.95),
        scatter=rng.uniform(0.1, 0.5) if is_tissue else rng.uniform(0, 0.35),
        bounce=rng.uniform(0, 0.1 if kind == "bench" else 0.5),
        shine=_spread(rng, 40, 500),
        room=room,
        power=5.0 if kind == "bench" else 1.0,
    )


def _processing(rng: np.random.Generator) -> Processing:
    red, green, blue = rng.uniform(0.93, 1.07, 3).tolist()
    return Processing(
        brightness=_spread(rng, 0.22, 0.8),
        automatic=min(rng.uniform(0.6, 1.3), 1),
        lag_s=rng.uniform(0.05, 0.5),
        shoulder=rng.uniform(0.1, 0.9),
        gamma=_spread(rng, 0.8, 1.7),
        black=max(rng.uniform(-15, 20), 0),
        balance=(red, green, blue),
        blur=_spread(rng, 0.002, 0.014),
        softness=min(rng.uniform(-0.8, 2), 1),
        ghosting=max(rng.uniform(-0.3, 0.4), 0),
        noise=_spread(rng, 0.5, 7),
    )
