"""Invented surfaces: patterns to lay over any picture, and views with no way on, at which a policy must stop.

The pre-flight check paints its walls another way, so that it tests what was not trained on.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from endorsi.evidence.video import Image

Field = NDArray[np.float32]


def _noise(rng: np.random.Generator, side: int, across: float) -> Field:
    """Smooth, of about unit spread, and often stretched one way."""
    shape = np.maximum(across * np.exp(rng.normal(0, 0.35, 2)), 2).astype(int)
    coarse = rng.standard_normal(tuple(shape), np.float32)
    return np.asarray(cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC), np.float32)


def _fractal(rng: np.random.Generator, side: int, across: float) -> Field:
    fading = rng.uniform(0.25, 0.8)
    octaves = [fading**octave * _noise(rng, side, across * 2**octave) for octave in range(3)]
    return np.asarray(np.sum(octaves, 0))


def pattern(rng: np.random.Generator, side: int) -> Field:
    """The logarithm of a surface's shade: mottle, and some of vessels, spots and strokes."""
    shade = rng.uniform(0, 0.15) * _fractal(rng, side, rng.uniform(4, 16))
    for _ in range(rng.integers(3)):
        winding = _fractal(rng, side, rng.uniform(2, 7))
        shade -= rng.uniform(0, 0.6) * np.exp(-((winding / rng.uniform(0.04, 0.2)) ** 2))
    if rng.random() < 0.3:
        shade += rng.normal(0, 0.3) * np.clip(3 * (_noise(rng, side, rng.uniform(6, 24)) - 1.2), 0, 1)
    if rng.random() < 0.15:
        ends = rng.integers(-side // 2, 3 * side // 2, (2, 2)).tolist()
        stroke = np.zeros_like(shade)
        cv2.line(stroke, ends[0], ends[1], (rng.normal(0, 0.5),), int(rng.integers(1, 2 + side // 10)))
        shade += cv2.blur(stroke, (2, 2))
    return shade


def glare(rng: np.random.Generator, side: int) -> Field:
    """From 0 to 1: glints, or a patch that is burnt out."""
    sheen = _fractal(rng, side, rng.uniform(3, 24)) + 0.7 * _noise(rng, side, 3)
    return np.asarray(np.clip(rng.uniform(1, 5) * (sheen - rng.uniform(1.3, 3)), 0, 1), np.float32)


def _colour(rng: np.random.Generator) -> NDArray[np.float64]:
    """Tissue, from pale through yellow to dark red, or now and then anything."""
    green = rng.uniform(0.1, 1.3)
    tissue = np.exp(-np.array([0, green, green * rng.uniform(0.8, 1.2) + max(rng.normal(0, 0.3), 0)]))
    return tissue * rng.uniform(0.9, 1.1, 3) if rng.random() < 0.75 else rng.uniform(0.15, 1, 3)


def _edge(rng: np.random.Generator, side: int) -> Field:
    """The distance, in half-sides, from a wavering line across the picture."""
    down, across = np.indices((side, side), np.float32) * (2 / side) - 1
    heading = rng.uniform(0, 2 * np.pi)
    straight = np.cos(heading) * across + np.sin(heading) * down + rng.normal(0, 0.5)
    return np.asarray(straight + rng.uniform(0, 0.25) * _fractal(rng, side, 3), np.float32)


def _surface(rng: np.random.Generator, side: int) -> NDArray[np.float64]:
    """One organ's colours: patterned, and perhaps folded or lumpy."""
    relief = rng.uniform(0, 0.15) * _noise(rng, side, 3)
    for _ in range(rng.choice(4, p=(0.45, 0.3, 0.15, 0.1))):
        # A fold is lit on one side of its edge, and shaded on the other.
        edge = _edge(rng, side)
        shadow = np.exp(-np.abs(edge) / rng.uniform(0.05, 0.6)) * (1 + np.tanh(edge * rng.uniform(4, 40))) / 2
        relief -= rng.uniform(0, 1) * shadow
    if rng.random() < 0.3:
        creases = np.exp(-np.abs(_fractal(rng, side, rng.uniform(2, 7))) / rng.uniform(0.1, 0.7))
        relief -= rng.uniform(0.2, 0.9) * creases * np.clip(0.7 + 0.5 * _noise(rng, side, 4), 0, 1.3)
    layers = [relief, pattern(rng, side), pattern(rng, side)]
    # Blood takes out green and blue, so what is darker is often redder too.
    shade = np.stack(layers, -1) @ (rng.uniform(0.3, 1.1, (3, 1)) * (1 + rng.random((3, 1)) * (0, 0.7, 0.7)))
    if rng.random() < 0.2:
        # A spot of blood is round and dark as a way on is, but far redder than a shadow.
        places = np.indices((side, side), np.float32) * (2 / side) - 1 - rng.normal(0, 0.35, (2, 1, 1))
        reach = ((places / rng.uniform(0.15, 0.55, (2, 1, 1))) ** 2).sum(axis=0)
        stain = rng.uniform(0.3, 1.3) * np.exp(-(reach ** rng.uniform(0.8, 2)))
        faded = rng.uniform(0.1, 1) * shade
        absorbed = (rng.uniform(0.05, 0.45), 1, rng.uniform(0.6, 1))
        shade = faded - stain[..., None] * absorbed
    return np.asarray(_colour(rng) * np.exp(shade))


def invented_wall(rng: np.random.Generator, side: int) -> Image:
    """Slanted surfaces under the scope's lamp. Now and then they are smeared, or quite blank."""
    surface = _surface(rng, side)
    for _ in range(rng.choice(3, p=(0.6, 0.28, 0.12))):
        # Another organ, clot or instrument may be far darker and still no way on.
        edge = _edge(rng, side)
        inside = np.minimum(edge, rng.uniform(0.2, 3) - edge)
        share = (1 + np.tanh(inside * rng.uniform(5, 50)))[..., None] / 2
        surface += share * (_surface(rng, side) * np.exp(rng.uniform(-1.4, 0.3)) - surface)
    down, across = np.indices((side, side), np.float32) * (2 / side) - 1
    x, y = rng.normal(0, 0.35, 2)
    light = -rng.uniform(0, 1.3) * np.log1p(rng.uniform(0.3, 2) * ((across - x) ** 2 + (down - y) ** 2))
    light += np.tensordot(rng.normal(0, 0.3, 2), [across, down], 1)
    pixels = rng.uniform(170, 360) * surface * np.exp(light)[..., None]
    if rng.random() < 0.04:
        pixels[:] = pixels[0, 0]
    pixels += 255 * glare(rng, side)[..., None] * (rng.random() < 0.5)
    pixels *= 1 if rng.random() < 0.93 else rng.uniform(0, 0.3)
    smear = side * rng.choice([0.003, 0.008, 0.02, 0.05], p=(0.4, 0.3, 0.2, 0.1))
    return np.asarray(cv2.GaussianBlur(pixels.clip(0, 255), (0, 0), smear), np.uint8)


def invented_walls(rng: np.random.Generator, count: int, side: int) -> Image:
    return np.stack([invented_wall(rng, side) for _ in range(count)])
