"""Measures a rig's lens from views of a printed checkerboard."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from endorsi.errors import Refusal
from endorsi.evidence.video import Image
from endorsi_core import FRAME_SIDE

Corners = NDArray[np.float32]  # n x 2, in pixels

INNER_CORNERS = (9, 6)
SQUARE_MM = 5  # only the shape matters to the fit, so a printer may scale it
MIN_VIEWS = 6
NEW_VIEW_PX = 25.0
# Face on, a wide lens near the board and a narrow one far from it give the same picture.
MIN_TILT_DEG, MIN_TILTED_VIEWS = 15.0, 3
MAX_ERROR_PX = 1.5
HALF_SIDE = FRAME_SIDE / 2


@dataclass(frozen=True)
class LensFit:
    fov_deg: float
    distortion: float
    views: int
    error_px: float  # root mean square, of the corners' reprojection
    off_centre_px: tuple[float, float]  # of the optical axis, right and down; the crop should make it small


def checkerboard_svg() -> str:
    columns, rows = (count + 1 for count in INNER_CORNERS)
    squares = "".join(
        f"M{x} {y}h1v1h-1z" for x in range(1, columns + 1) for y in range(1, rows + 1) if (x + y) % 2
    )
    width, height = columns + 2, rows + 2
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width * SQUARE_MM}mm" '
        f'height="{height * SQUARE_MM}mm" viewBox="0 0 {width} {height}">'
        f'<rect width="100%" height="100%" fill="white"/><path d="{squares}"/></svg>\n'
    )


def distinct_views(frames: Iterable[Image], board: tuple[int, int] = INNER_CORNERS) -> Iterator[Corners]:
    """The board's corners in each frame that shows it in a new place."""
    kept: list[Corners] = []
    for pixels in frames:
        found, points = cv2.findChessboardCornersSB(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), board)
        if not found:
            continue
        corners = np.asarray(points, np.float32).reshape(-1, 2)
        if all(np.linalg.norm(corners - other, axis=1).mean() > NEW_VIEW_PX for other in kept):
            kept.append(corners)
            yield corners


def fit_lens(views: Sequence[Corners], board: tuple[int, int] = INNER_CORNERS) -> LensFit:
    """OpenCV finds each corner's ray; the rig file's two-number lens is then fitted to those rays."""
    if len(views) < MIN_VIEWS:
        raise Refusal(
            f"the checkerboard was seen in {len(views)} different places, and {MIN_VIEWS} are needed. "
            f"Show all its {board[0]} x {board[1]} inner corners, well lit, and move it about."
        )
    grid = np.array([(x, y, 0) for y in range(board[1]) for x in range(board[0])], np.float32)
    error_px, matrix, coefficients, rotations, _ = cv2.calibrateCamera(
        [grid] * len(views),
        list(views),
        (FRAME_SIDE, FRAME_SIDE),
        np.array([[HALF_SIDE, 0, HALF_SIDE], [0, HALF_SIDE, HALF_SIDE], [0, 0, 1]]),
        np.zeros(5),
        flags=cv2.CALIB_USE_INTRINSIC_GUESS | cv2.CALIB_FIX_ASPECT_RATIO | cv2.CALIB_ZERO_TANGENT_DIST,
    )
    facing = [abs(cv2.Rodrigues(rotation)[0][2, 2]) for rotation in rotations]
    if sum(cosine < math.cos(math.radians(MIN_TILT_DEG)) for cosine in facing) < MIN_TILTED_VIEWS:
        raise Refusal("the checkerboard was always face on. Tilt it by about 30 degrees, several ways.")
    if error_px > MAX_ERROR_PX:
        raise Refusal(
            f"the corners fit a lens only to {error_px:.1f} pixels. "
            "Keep the checkerboard flat, move it slowly, and check that the rig's crop is square."
        )
    corners = np.concatenate(views)
    radius = np.linalg.norm(corners - matrix[:2, 2], axis=1) / HALF_SIDE
    rays = cv2.undistortPoints(corners[:, None], matrix, coefficients).reshape(-1, 2)
    slope = np.linalg.norm(rays, axis=1)
    # `Lens` says slope = spread radius / (1 - distortion radius^2), which is linear in its two unknowns.
    spread, distortion = np.linalg.lstsq(np.stack([radius, slope * radius**2], axis=1), slope)[0].tolist()
    right, down = (matrix[:2, 2] + 0.5 - HALF_SIDE).round(1).tolist()
    return LensFit(
        fov_deg=round(2 * math.degrees(math.atan2(spread, 1 - distortion)), 1),
        distortion=round(distortion, 3),
        views=len(views),
        error_px=round(error_px, 2),
        off_centre_px=(right, down),
    )
