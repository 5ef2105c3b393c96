"""The light that comes back along each ray, from a lamp beside the lens."""

import math
from typing import NamedTuple

import numpy as np

from endorsi.twin.anatomy.field import X_STEP, Y_STEP, Field, Words, find_voxel, in_voxels
from endorsi.twin.jit import Floats, clamp, entry_point, f32, i32, inline, kernel, mix, unsigned
from endorsi.twin.optics.packet import (
    BLUE,
    DEPTH,
    GREEN,
    INK_RED,
    MARKING,
    NORMAL_X,
    NORMAL_Y,
    NORMAL_Z,
    PACKET,
    RAY_X,
    RAY_Y,
    RAY_Z,
    RED,
    SHARE_X,
    SHARE_Y,
    SHARE_Z,
    WET,
    X,
    Y,
    Z,
    new_packet,
)
from endorsi.twin.optics.tissue import Material, paint
from endorsi.twin.optics.view import View

REFERENCE_MM = 15.0  # where the lamp's light is 1
LAMP_SIZE_MM = 3.0  # it is not a point, so its light stays finite at contact


class Lamp(NamedTuple):
    right_mm: float  # from the lens
    down_mm: float
    falloff: float  # 1 for the inverse square of distance, 0 for its inverse
    spot: float  # how much the beam fades towards the frame's edge
    scatter: float  # how much light a wall gives back when it is only grazed
    bounce: float  # light that other walls have coloured
    shine: float  # the exponent of a highlight
    room: float
    power: float


@inline
def _byte(corners: Words, at: int, shift: int) -> float:
    return f32(i32((corners[at] >> shift) & 255))


@kernel
def _blend(corners: Words, shift: int, offset: float, packet: Floats, values: Floats) -> None:
    """Interpolate one byte of each point's eight corners, from `offset` to `offset + 1`."""
    for i in range(PACKET):
        y, z = packet[SHARE_Y + i], packet[SHARE_Z + i]
        a = mix(_byte(corners, i, shift), _byte(corners, PACKET + i, shift), z)
        b = mix(_byte(corners, 2 * PACKET + i, shift), _byte(corners, 3 * PACKET + i, shift), z)
        c = mix(_byte(corners, 4 * PACKET + i, shift), _byte(corners, 5 * PACKET + i, shift), z)
        d = mix(_byte(corners, 6 * PACKET + i, shift), _byte(corners, 7 * PACKET + i, shift), z)
        values[i] = mix(mix(a, b, y), mix(c, d, y), packet[SHARE_X + i]) * f32(1 / 255) + offset


@kernel
def _read_skin(field: Field, corners: Words, packet: Floats) -> None:
    table, skin = field.table, field.skin
    for i in range(PACKET):
        x, y, z = in_voxels(field, packet[X + i], packet[Y + i], packet[Z + i])
        at, packet[SHARE_X + i], packet[SHARE_Y + i], packet[SHARE_Z + i] = find_voxel(table, x, y, z)
        for corner in range(8):
            step = (corner >> 2) * X_STEP + (corner >> 1 & 1) * Y_STEP + (corner & 1)
            corners[corner * PACKET + i] = skin[unsigned(at + step)]
    for byte in range(4):
        offset = f32(-128 / 255 if byte < 3 else 0)
        _blend(corners, 8 * byte, offset, packet, packet[NORMAL_X + byte * PACKET :])
    for i in range(PACKET):
        x, y, z = packet[NORMAL_X + i], packet[NORMAL_Y + i], packet[NORMAL_Z + i]
        unit = f32(1) / math.sqrt(x * x + y * y + z * z + f32(1e-6))
        packet[NORMAL_X + i], packet[NORMAL_Y + i], packet[NORMAL_Z + i] = x * unit, y * unit, z * unit


@kernel
def _read_print(texels: Words, texel_mm: float, backdrop: float, corners: Words, packet: Floats) -> None:
    """On a panel, MARKING tells the backdrop from the face."""
    middle, last = f32((len(texels) - 1) / 2), f32(len(texels) - 1.01)
    for i in range(PACKET):
        x = min(max(packet[X + i] / texel_mm + middle, f32(0)), last)
        y = min(max(packet[Y + i] / texel_mm + middle, f32(0)), last)
        packet[SHARE_X + i], packet[SHARE_Y + i], packet[SHARE_Z + i] = 0, y - np.floor(y), x - np.floor(x)
        for corner in range(4):
            corners[corner * PACKET + i] = texels[
                unsigned(int(y) + (corner >> 1)), unsigned(int(x) + corner % 2)
            ]
    for byte in range(3):
        ink = packet[INK_RED + byte * PACKET :]
        _blend(corners, 8 * byte, f32(0), packet, ink)
        for i in range(PACKET):
            ink[i] = mix(ink[i] * ink[i], backdrop, packet[MARKING + i])
    for i in range(PACKET):
        packet[MARKING + i] = 0


@inline
def _lobe(cosine: float, exponent: float) -> float:
    """Close to `cosine ** exponent`, which would stop vectorisation."""
    lobe = clamp(f32(1) - f32(0.25) * exponent * (f32(1) - cosine))
    return lobe * lobe * lobe * lobe


@kernel
def _light(view: View, lamp: Lamp, packet: Floats) -> None:
    lamp_x = view.x + lamp.right_mm * view.right_x + lamp.down_mm * view.down_x
    lamp_y = view.y + lamp.right_mm * view.right_y + lamp.down_mm * view.down_y
    lamp_z = view.z + lamp.right_mm * view.right_z + lamp.down_mm * view.down_z
    for i in range(PACKET):
        x, y, z = packet[X + i] - lamp_x, packet[Y + i] - lamp_y, packet[Z + i] - lamp_z
        reach = math.sqrt(x * x + y * y + z * z + f32(1e-4))
        x, y, z = x / reach, y / reach, z / reach
        normal_x, normal_y, normal_z = packet[NORMAL_X + i], packet[NORMAL_Y + i], packet[NORMAL_Z + i]
        unit = f32(1) / math.sqrt(normal_x * normal_x + normal_y * normal_y + normal_z * normal_z + f32(1e-6))
        facing = clamp(-(x * normal_x + y * normal_y + z * normal_z) * unit)
        ahead = (
            packet[RAY_X + i] * view.ahead_x
            + packet[RAY_Y + i] * view.ahead_y
            + packet[RAY_Z + i] * view.ahead_z
        )
        far = (reach + f32(LAMP_SIZE_MM)) * f32(1 / (REFERENCE_MM + LAMP_SIZE_MM))
        beam = lamp.power * mix(f32(1), ahead * ahead, lamp.spot) / (far * mix(f32(1), far, lamp.falloff))
        # The room is lit from above and behind the scope.
        room = lamp.room * (f32(0.6) - (f32(0.2) * normal_y + f32(0.35) * normal_z) * unit)
        direct, bounced = beam * mix(facing, f32(1), lamp.scatter) + room, beam * lamp.bounce
        glint = _lobe(facing, lamp.shine) * f32(3) + _lobe(facing, f32(0.08) * lamp.shine) * f32(0.08)
        glint *= beam * packet[WET + i]
        red, green, blue = packet[RED + i], packet[GREEN + i], packet[BLUE + i]
        packet[RED + i] = red * (direct + bounced * red) + glint
        packet[GREEN + i] = green * (direct + bounced * green) + glint
        packet[BLUE + i] = blue * (direct + bounced * blue) + glint


@entry_point
def find_radiance(
    field: Field,
    view: View,
    pitch: float,
    material: Material,
    lamp: Lamp,
    artwork: tuple[Words, float, float],
    rays: Floats,
    depths: Floats,
    radiance: Floats,
) -> None:
    """Fill three planes of colour. Each array's length is a multiple of `PACKET`."""
    packet, corners = new_packet(), np.zeros(8 * PACKET, np.uint32)
    texels, texel_mm, backdrop = artwork
    for i in range(3 * PACKET):
        packet[INK_RED + i] = 1
    for first in range(0, len(depths), PACKET):
        for i in range(PACKET):
            at = unsigned(first + i)
            depth, x, y, z = depths[at], rays[0, at], rays[1, at], rays[2, at]
            packet[DEPTH + i], packet[RAY_X + i], packet[RAY_Y + i], packet[RAY_Z + i] = depth, x, y, z
            packet[X + i], packet[Y + i], packet[Z + i] = (
                view.x + depth * x,
                view.y + depth * y,
                view.z + depth * z,
            )
        _read_skin(field, corners, packet)
        if len(texels):
            _read_print(texels, texel_mm, backdrop, corners, packet)
        paint(material, pitch * view.spread, packet)
        _light(view, lamp, packet)
        for i in range(PACKET):
            at = unsigned(first + i)
            radiance[0, at], radiance[1, at], radiance[2, at] = (
                packet[RED + i],
                packet[GREEN + i],
                packet[BLUE + i],
            )
