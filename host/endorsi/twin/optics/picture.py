"""A whole frame. Rays go to a coarse grid first, and to single pixels only where its colours disagree."""

import numpy as np
from numpy.typing import NDArray

from endorsi.twin.jit import Floats, entry_point, f32, inline, kernel, mix
from endorsi.twin.optics.packet import COLUMN, DEPTH, PACKET, RED, ROW, new_packet
from endorsi.twin.optics.rays import Light, trace
from endorsi.twin.optics.surfaces import Surface
from endorsi.twin.optics.view import View

Levels = NDArray[np.uint8]  # rows of interleaved red, green and blue
Noise = NDArray[np.int8]

NODE_DEPTH = 3  # a grid's planes are red, green, blue and depth


@inline
def _noisy(level: float, noise: np.int8) -> np.uint8:
    return np.uint8(np.int32(min(max(level + f32(float(noise)) + f32(0.5), f32(0)), f32(255))))


@kernel
def _trace_grid(
    surface: Surface, view: View, light: Light, side: int, cell: int, packet: Floats, grid: Floats
) -> None:
    nodes = side // cell + 1
    for first in range(0, nodes * nodes, PACKET):
        for i in range(PACKET):
            node = f32(first) + f32(i)
            row = np.floor((node + f32(0.5)) * f32(1 / nodes))
            packet[ROW + i] = row * f32(cell)
            packet[COLUMN + i] = (node - row * f32(nodes)) * f32(cell)
            packet[DEPTH + i] = 0
        trace(surface, view, light, side, packet)
        for plane in range(4):
            source = packet[DEPTH if plane == NODE_DEPTH else RED + plane * PACKET :]
            target = grid[plane, first:]
            for i in range(PACKET):
                target[i] = source[i]


@kernel
def _widen(grid: Floats, first: int, cell: int, line: Floats) -> None:
    """Interpolate one row of the grid to a row of pixels."""
    reds, greens, blues = grid[0, first:], grid[1, first:], grid[2, first:]
    at = np.uint64(0)
    for node in range(len(line) // (3 * cell)):
        red, green, blue = reds[node], greens[node], blues[node]
        red_step = (reds[node + 1] - red) * f32(1 / cell)
        green_step = (greens[node + 1] - green) * f32(1 / cell)
        blue_step = (blues[node + 1] - blue) * f32(1 / cell)
        for _ in range(cell):
            line[at], line[at + np.uint64(1)], line[at + np.uint64(2)] = red, green, blue
            red, green, blue, at = red + red_step, green + green_step, blue + blue_step, at + np.uint64(3)


@kernel
def _interpolate(grid: Floats, cell: int, lines: Floats, noise: Noise, levels: Levels) -> None:
    nodes = len(levels) // cell + 1
    for node_row in range(nodes):
        above, below = lines[(node_row + 1) % 2], lines[node_row % 2]
        _widen(grid, node_row * nodes, cell, below)
        for step in range(cell if node_row else 0):
            row, share = (node_row - 1) * cell + step, f32(step / cell)
            line, grain = levels[row], noise[row]
            for i in range(len(line)):
                line[i] = _noisy(mix(above[i], below[i], share), grain[i])


@kernel
def _measure_contrast(grid: Floats, nodes: int, contrast: Floats) -> None:
    """For each cell, the largest difference in any colour along its edges."""
    for plane in range(3):
        upper, lower = grid[plane], grid[plane, nodes:]
        for i in range(len(contrast)):
            across = max(abs(upper[i] - upper[i + 1]), abs(lower[i] - lower[i + 1]))
            down = max(abs(upper[i] - lower[i]), abs(upper[i + 1] - lower[i + 1]))
            contrast[i] = max(contrast[i], max(across, down))


@kernel
def _store(packet: Floats, count: int, noise: Noise, levels: Levels) -> None:
    for i in range(count):
        row, first = int(packet[ROW + i]), 3 * int(packet[COLUMN + i])
        for plane in range(3):
            levels[row, first + plane] = _noisy(packet[RED + plane * PACKET + i], noise[row, first + plane])


@kernel
def _queue_cell(depths: Floats, node: int, nodes: int, cell: int, packet: Floats, queued: int) -> int:
    nearest = min(min(depths[node], depths[node + 1]), min(depths[node + nodes], depths[node + nodes + 1]))
    top, left = node // nodes * cell, node % nodes * cell
    for row in range(top, top + cell):
        for column in range(left, left + cell):
            packet[ROW + queued], packet[COLUMN + queued] = row, column
            packet[DEPTH + queued] = f32(0.9) * nearest
            queued += 1
    return queued


@entry_point
def render(
    surface: Surface, view: View, light: Light, cell: int, tolerance: float, noise: Noise, levels: Levels
) -> None:
    """Draw a square frame. A cell, 1, 2, 4 or 8 pixels wide, is traced in full if its corners differ by
    more than `tolerance` levels."""
    side = len(levels)
    nodes = side // cell + 1
    packet = new_packet()
    contrast = np.zeros(nodes * (nodes - 1) - 1, np.float32)
    grid = np.empty((4, nodes * nodes + PACKET), np.float32)
    _trace_grid(surface, view, light, side, cell, packet, grid)
    _interpolate(grid, cell, np.empty((2, 3 * side), np.float32), noise, levels)
    _measure_contrast(grid, nodes, contrast)

    queued = 0
    for node in range(len(contrast)):
        if contrast[node] > tolerance and node % nodes < nodes - 1:
            queued = _queue_cell(grid[NODE_DEPTH], node, nodes, cell, packet, queued)
        if queued == PACKET or (queued and node == len(contrast) - 1):
            trace(surface, view, light, side, packet)
            _store(packet, queued, noise, levels)
            queued = 0
