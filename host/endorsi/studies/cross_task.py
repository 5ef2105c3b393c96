"""The paper's Supplementary Note 4: what the two source tasks say about composing an insertion."""

from dataclasses import dataclass

import msgspec
import numpy as np
from numpy.typing import NDArray

from endorsi.evidence.candidates import UNSTATED_ROLES
from endorsi.evidence.datasets import Dataset
from endorsi.evidence.splits import Split

TARGET_BOX = "target_box"  # left, top, right, bottom, as shares of the frame
# The paper retained R² of 0.34 and 0.37 and rejected -0.03 and 0.00, without naming a threshold.
SUPPORTING_R_SQUARED = 0.1
# The lowest-bending quartile must advance this many times faster than any other.
SUPPORTING_ADVANCE_RATIO = 2.0
CENTROID_SIDE_PX = 80
DARK_SHARE = 0.05


@dataclass(frozen=True)
class Steering:
    """Bending as a multiple of a point's offset from the frame's centre, for m3 and then m4."""

    frames: int
    gains: tuple[float, float]
    r_squared: tuple[float, float]
    supported: bool


@dataclass(frozen=True)
class Advance:
    frames: int
    # Mean m1 by quartile of max(|m3|, |m4|), lowest first. None where ties leave a quartile empty.
    quartile_means: list[float | None]
    supported: bool


class CrossTask(msgspec.Struct, frozen=True):
    """The ledger's `cross-task` event."""

    target_offset: Steering | None  # None if the tracking dataset has no target boxes
    dark_centroid: Steering
    advance: Advance


def analyse(tracking: Dataset, navigation: Dataset) -> CrossTask:
    """The three claims, tested on the training splits alone."""
    route = navigation.split("train")
    steered = _paper_commands(navigation)
    return CrossTask(
        target_offset=_target_offset(tracking.split("train"), _paper_commands(tracking)),
        dark_centroid=fit_steering(_dark_centroids(route), steered),
        advance=advance_by_bending(steered),
    )


def _paper_commands(dataset: Dataset) -> NDArray[np.float32]:
    """The training commands as m1, m3 and m4."""
    places = [dataset.manifest.robot.index(role) for role in UNSTATED_ROLES]
    return dataset.split("train").actions[:, places]


def fit_steering(points: NDArray[np.floating], actions: NDArray[np.float32]) -> Steering:
    """Least squares through the origin, so R² can be negative. `points` are (x, y) shares of the frame."""
    errors, bending = 0.5 - np.asarray(points[:, ::-1], np.float64), actions[:, 1:].astype(np.float64)
    gains = (errors * bending).sum(0) / np.maximum(np.square(errors).sum(0), 1e-12)
    spread = np.square(bending - bending.mean(0)).sum(0)
    # An axis that never varies has nothing to explain.
    unexplained = np.divide(
        np.square(bending - gains * errors).sum(0), spread, out=np.ones(2), where=spread > 0
    )
    (m3_gain, m4_gain), (m3_fit, m4_fit) = gains.tolist(), (1 - unexplained).tolist()
    supported = min(m3_fit, m4_fit) >= SUPPORTING_R_SQUARED and min(m3_gain, m4_gain) > 0
    return Steering(len(points), (m3_gain, m4_gain), (m3_fit, m4_fit), supported)


def advance_by_bending(actions: NDArray[np.float32]) -> Advance:
    bending = np.abs(actions[:, 1:]).max(1)
    quartiles = np.searchsorted(np.percentile(bending, [25, 50, 75]), bending)
    groups = [actions[quartiles == quartile, 0] for quartile in range(4)]
    means = [float(group.mean()) if group.size else None for group in groups]
    lowest, *others = (mean for mean in means if mean is not None)
    supported = bool(others) and lowest > SUPPORTING_ADVANCE_RATIO * max(*others, 0)
    return Advance(len(actions), means, supported)


def _target_offset(split: Split, actions: NDArray[np.float32]) -> Steering | None:
    if TARGET_BOX not in (split.steps.dtype.names or ()):
        return None
    centres = split.steps[TARGET_BOX].reshape(-1, 2, 2).mean(1)
    seen = np.isfinite(centres).all(1)
    return fit_steering(centres[seen], actions[seen]) if seen.any() else None


def _dark_centroids(split: Split) -> NDArray[np.float64]:
    """The centroid of each frame's darkest twentieth."""
    frames = split.frames(CENTROID_SIDE_PX)
    places = (np.indices((CENTROID_SIDE_PX,) * 2)[::-1].reshape(2, -1).T + 0.5) / CENTROID_SIDE_PX
    rank = int(DARK_SHARE * len(places))
    centroids = []
    for start in range(0, len(frames), 512):
        pixels = frames[start : start + 512].reshape(-1, len(places), 3)
        grey = pixels.astype(np.float32) @ np.ones(3, np.float32)
        dark = grey <= np.partition(grey, rank, axis=1)[:, rank, None]
        centroids.append(dark @ places / dark.sum(1, keepdims=True))
    return np.concatenate(centroids)
