"""Frames with their track drawn on them. Nothing here needs torch."""

from collections.abc import Sequence

import cv2
import numpy as np

from endorsi.evidence.video import Image, resize
from endorsi.research.evolution.hindsight.tracking import Track

LINE_PX = 22
TRACKED, INK = (0, 200, 70), (20, 20, 20)


def strip(frames: Sequence[Image], track: Track, labels: Sequence[str], tile_px: int) -> Image:
    """Frames side by side, each with its points of the track."""
    tiles = []
    for frame, points, label in zip(frames, track.points, labels, strict=True):
        tile = resize(frame, tile_px)
        seen = points[np.isfinite(points)]
        for point in seen:
            size_px, thickness = (2, -1) if track.is_edge else (tile_px // 30, 2)
            cv2.circle(tile, _pixel(point, tile_px), size_px, TRACKED, thickness, cv2.LINE_AA)
        tiles.append(np.vstack([tile, caption(label if len(seen) else f"{label} lost", tile_px)]))
    return np.hstack(tiles)


def encode(picture: Image, suffix: str) -> bytes:
    quality = [cv2.IMWRITE_JPEG_QUALITY, 80] if suffix == ".jpg" else []
    return cv2.imencode(suffix, cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), quality)[1].tobytes()


def _pixel(point: complex, side: int) -> tuple[int, int]:
    return round((point.real + 1) * side / 2), round((point.imag + 1) * side / 2)


def caption(text: str, width: int) -> Image:
    line = np.full((LINE_PX, width, 3), 255, np.uint8)
    cv2.putText(line, text, (4, LINE_PX - 7), cv2.FONT_HERSHEY_SIMPLEX, 0.42, INK, 1, cv2.LINE_AA)
    return line
