"""The middle of a lumen, as a tree of branches, and the routes through it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from endorsi.twin.jit import Doubles
from endorsi.twin.pose import unit

SPACING_MM = 1.0


@dataclass(frozen=True)
class Branch:
    """From one fork to the next. Its first point is its parent's last."""

    name: str
    points: Doubles  # about `SPACING_MM` apart
    radii: Doubles
    parent: int  # -1 for the root
    children: tuple[int, ...] = ()
    generation: int = 0  # the forks above it

    @property
    def direction(self) -> Doubles:
        return unit(self.points[-1] - self.points[0])


@dataclass(frozen=True)
class Route:
    """From the way in to the end of one branch. Each array has a row a point."""

    points: Doubles
    radii: Doubles
    along_mm: Doubles
    branches: NDArray[np.intp]

    def index(self, along_mm: float) -> int:
        return min(int(np.searchsorted(self.along_mm, along_mm)), len(self.along_mm) - 1)

    def nearest(self, point: ArrayLike) -> tuple[int, float]:
        """The index at which a point is deepest in the lumen, and how far outside it that is."""
        offsets = self.points - np.asarray(point)
        outside_mm = np.sqrt(np.einsum("ij,ij->i", offsets, offsets)) - self.radii
        index = int(outside_mm.argmin())
        return index, float(outside_mm[index])

    def at(self, along_mm: float) -> Doubles:
        """Beyond either end, the route goes straight on."""
        after = max(self.index(along_mm), 1)
        start_mm, end_mm = self.along_mm[after - 1], self.along_mm[after]
        start, end = self.points[after - 1], self.points[after]
        return np.asarray(start + (end - start) * ((along_mm - start_mm) / (end_mm - start_mm)))


class Centreline:
    def __init__(self, branches: Sequence[Branch]) -> None:
        """Parents come before their children. This fills in `children` and `generation`."""
        self.branches: list[Branch] = []
        for index, branch in enumerate(branches):
            children = tuple(other for other, child in enumerate(branches) if child.parent == index)
            parent = self.branches[branch.parent] if branch.parent >= 0 else None
            generation = parent.generation + (len(parent.children) > 1) if parent else 0
            self.branches.append(replace(branch, children=children, generation=generation))

    def find(self, name: str) -> int:
        return [branch.name for branch in self.branches].index(name)

    def lineage(self, index: int) -> list[int]:
        """The branches from the root to this one."""
        return [*self.lineage(self.branches[index].parent), index] if index >= 0 else []

    def route(self, index: int) -> Route:
        owners = self.lineage(index)
        branches = [self.branches[owner] for owner in owners]
        points = np.concatenate([branches[0].points[:1], *(branch.points[1:] for branch in branches)])
        radii = np.concatenate([branches[0].radii[:1], *(branch.radii[1:] for branch in branches)])
        counts = [len(branch.points) - (branch.parent >= 0) for branch in branches]
        return Route(points, radii, lengths_along(points), np.repeat(owners, counts))

    def place(self, point: ArrayLike) -> tuple[int, float]:
        """The branch that a point is deepest in or nearest to, and how far along from the way in it is."""
        everything = self._everything
        index, _ = everything.nearest(point)
        return int(everything.branches[index]), float(everything.along_mm[index])

    @cached_property
    def _everything(self) -> Route:
        """All the branches, end to end."""
        along: list[Doubles] = []
        for branch in self.branches:
            along.append(
                lengths_along(branch.points) + (along[branch.parent][-1] if branch.parent >= 0 else 0)
            )
        return Route(
            np.concatenate([branch.points for branch in self.branches]),
            np.concatenate([branch.radii for branch in self.branches]),
            np.concatenate(along),
            np.repeat(np.arange(len(along)), [len(part) for part in along]),
        )


def lengths_along(points: Doubles) -> Doubles:
    return np.concatenate([[0.0], np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))])


def resample(rows: Doubles) -> Doubles:
    """Rows that start with x, y and z, interpolated to about `SPACING_MM` apart."""
    along = lengths_along(rows[:, :3])
    even = np.linspace(0, along[-1], max(round(along[-1] / SPACING_MM), 2) + 1)
    return np.stack([np.interp(even, along, column) for column in rows.T], axis=1)
