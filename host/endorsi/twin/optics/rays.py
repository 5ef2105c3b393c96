"""Marches a packet of rays from the lens to the surface."""

import numpy as np

from endorsi.twin.jit import Floats, f32, kernel
from endorsi.twin.optics.packet import (
    BEAM,
    COLUMN,
    DEPTH,
    DISTANCE,
    NORMAL_X,
    NORMAL_Y,
    NORMAL_Z,
    PACKET,
    RAY_X,
    RAY_Y,
    RAY_Z,
    ROW,
    X,
    Y,
    Z,
)
from endorsi.twin.optics.shading import shade
from endorsi.twin.optics.surfaces import PLATE, PLATE_FACE_MM, Surface, measure
from endorsi.twin.optics.view import View, ray_through

FAR_MM = 300.0
MAX_STEPS = 64
ARRIVED = 0.002  # of the depth: about half a pixel
PROBE_MM = 0.05

Light = tuple[float, float]  # the lamp's and the room's


@kernel
def _aim(view: View, side: int, packet: Floats) -> None:
    pitch = f32(2 / side)
    for i in range(PACKET):
        u = (packet[COLUMN + i] + f32(0.5)) * pitch - f32(1)
        v = (packet[ROW + i] + f32(0.5)) * pitch - f32(1)
        packet[RAY_X + i], packet[RAY_Y + i], packet[RAY_Z + i], cosine = ray_through(view, u, v)
        packet[BEAM + i] = f32(0.55) + f32(0.45) * cosine * cosine


@kernel
def _skip_to_plate(surface: Surface, view: View, packet: Floats) -> None:
    """Nothing stands before the plate but its lump, so most rays arrive without a single step."""
    gap = min(f32(PLATE_FACE_MM), surface.lump_z - surface.lump_radius) - view.z
    for i in range(PACKET):
        to_plate = min(gap / max(packet[RAY_Z + i], f32(1e-3)), f32(FAR_MM))
        packet[DEPTH + i] = max(packet[DEPTH + i], to_plate)


@kernel
def _march(surface: Surface, view: View, packet: Floats) -> None:
    # Deep folds make the distance an overestimate, so rays take shorter steps among them.
    stride = f32(1) / (f32(1) + f32(0.1) * surface.groove)
    for _ in range(MAX_STEPS):
        for i in range(PACKET):
            packet[X + i] = view.x + packet[DEPTH + i] * packet[RAY_X + i]
            packet[Y + i] = view.y + packet[DEPTH + i] * packet[RAY_Y + i]
            packet[Z + i] = view.z + packet[DEPTH + i] * packet[RAY_Z + i]
        measure(surface, packet)
        under_way = np.int32(0)
        for i in range(PACKET):
            distance = packet[DISTANCE + i]
            depth = min(max(packet[DEPTH + i] + stride * distance, f32(0.05)), f32(FAR_MM))
            under_way = np.int32(under_way + (abs(depth - packet[DEPTH + i]) > f32(ARRIVED) * depth))
            packet[DEPTH + i] = depth
        if under_way == 0:
            return


@kernel
def _find_normals(surface: Surface, packet: Floats) -> None:
    for i in range(PACKET):
        packet[NORMAL_X + i] = packet[NORMAL_Y + i] = packet[NORMAL_Z + i] = packet[DISTANCE + i]
    for axis, normal in ((X, NORMAL_X), (Y, NORMAL_Y), (Z, NORMAL_Z)):
        points, slopes = packet[axis:], packet[normal:]
        for i in range(PACKET):
            points[i] += f32(PROBE_MM)
        measure(surface, packet)
        for i in range(PACKET):
            points[i] -= f32(PROBE_MM)
        for i in range(PACKET):
            slopes[i] = (packet[DISTANCE + i] - slopes[i]) * f32(1 / PROBE_MM)


@kernel
def trace(surface: Surface, view: View, light: Light, side: int, packet: Floats) -> None:
    """Colour the pixels at a packet's COLUMN and ROW. DEPTH holds each ray's start, then its end."""
    _aim(view, side, packet)
    if surface.kind == PLATE:
        _skip_to_plate(surface, view, packet)
    _march(surface, view, packet)
    _find_normals(surface, packet)
    shade(surface, *light, packet)
