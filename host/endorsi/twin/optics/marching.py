"""Finds how far each ray of a frame goes through a distance field.

Rays go to a coarse grid of nodes first. Each finer grid starts from its neighbours' depths, so most of its
rays arrive in a step or two.
"""

import numpy as np
from numpy.typing import NDArray

from endorsi.twin.anatomy.field import Field, in_voxels, sample
from endorsi.twin.jit import Floats, entry_point, f32, kernel, unsigned
from endorsi.twin.optics.view import View, ray_through

NEAR_MM, FAR_MM = 0.05, 400.0
MAX_STEPS = 80
ARRIVED = 0.004  # of the depth
# Beside a wall a ray would crawl, so it goes at least this share of its depth, up to a limit.
LEAST_STEP, LEAST_STEP_MM = 0.035, 1.0
SMOOTH = 1.25  # the ratio of neighbouring depths beyond which there may be an edge between them

Indices = NDArray[np.uint32]


@kernel
def _aim(view: View, pitch: float, nodes: int, rays: Floats) -> None:
    for row in range(nodes):
        v = (f32(row) + f32(0.5)) * pitch - f32(1)
        xs, ys, zs = rays[0, row * nodes :], rays[1, row * nodes :], rays[2, row * nodes :]
        for column in range(nodes):
            u = (f32(np.int32(column)) + f32(0.5)) * pitch - f32(1)  # type: ignore[arg-type]
            xs[column], ys[column], zs[column], _ = ray_through(view, u, v)


@kernel
def _march(
    field: Field, view: View, swell: float, rays: Floats, depths: Floats, queue: Indices, count: int
) -> None:
    """Each pass moves every ray that is still under way, so that no step waits for the one before it."""
    table, distance = field.table, field.distance
    x, y, z = in_voxels(field, view.x, view.y, view.z)
    gaps, strides = np.zeros(count + 1, np.float32), np.zeros(count + 1, np.float32)
    for _ in range(MAX_STEPS):
        under_way = 0
        for place in range(count):
            node = queue[place]
            depth = depths[node]
            reach = depth * field.per_mm
            gap = swell + sample(
                table,
                distance,
                x + reach * rays[0, node],
                y + reach * rays[1, node],
                z + reach * rays[2, node],
            )
            before = gaps[place]
            crossed, there = (gap < 0) & (before > 0), abs(gap) < f32(ARRIVED) * depth
            stride = max(gap, min(f32(LEAST_STEP) * depth, f32(LEAST_STEP_MM)))
            stride = f32(1.5) * gap if (gap < 0) | there else stride
            stride = strides[place] * gap / (before - gap) if crossed else stride
            depth = min(max(depth + stride, f32(NEAR_MM)), f32(FAR_MM))
            depths[node] = depth
            slot = unsigned(under_way)
            queue[slot], gaps[slot], strides[slot] = node, gap, stride
            under_way += not (crossed | there | (depth == f32(NEAR_MM)) | (depth == f32(FAR_MM)))
        count = under_way


@kernel
def _queue_between(depths: Floats, nodes: int, stride: int, queue: Indices) -> int:
    """The nodes `stride` apart that lie between those already traced."""
    count = 0
    for row in range(0, nodes, stride):
        down = (row & stride) * nodes
        for column in range(0 if down else stride, nodes, stride if down else 2 * stride):
            node, right = row * nodes + column, column & stride
            a, b = depths[unsigned(node - down - right)], depths[unsigned(node - down + right)]
            c, d = depths[unsigned(node + down - right)], depths[unsigned(node + down + right)]
            nearest, furthest = min(min(a, b), min(c, d)), max(max(a, b), max(c, d))
            smooth = furthest < f32(SMOOTH) * nearest
            depths[unsigned(node)] = f32(0.25) * (a + b + c + d) if smooth else f32(0.97) * nearest
            queue[unsigned(count)] = node
            count += 1
    return count


@entry_point
def find_depths(
    field: Field,
    view: View,
    pitch: float,
    swell: float,
    nodes: int,
    coarsest: int,
    rays: Floats,
    depths: Floats,
) -> None:
    """Fill in a square of `nodes` pixels a side: one more than a multiple of `coarsest`, a power of two.

    `pitch` is the pixels', where the frame spans -1 to 1. A breath has moved the walls back by `swell`.
    """
    _aim(view, pitch, nodes, rays)
    queue, count = np.empty(nodes * nodes, np.uint32), 0
    for row in range(0, nodes, coarsest):
        for column in range(0, nodes, coarsest):
            queue[count], depths[row * nodes + column] = row * nodes + column, NEAR_MM
            count += 1
    stride = coarsest
    while stride:
        if stride < coarsest:
            count = _queue_between(depths, nodes, stride, queue)
        _march(field, view, swell, rays, depths, queue, count)
        stride //= 2
