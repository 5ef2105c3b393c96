"""The two source tasks, and the steps of theirs that stand in for insertion."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from endorsi.errors import Refusal
from endorsi.evidence.datasets import SCALE_FLOOR, Dataset, dataset_names, load_dataset
from endorsi.evidence.video import Image, resize
from endorsi.evidence.workspace import Workspace
from endorsi.robot.robot import Robot
from endorsi_core import CHUNK_STEPS
from endorsi_models.spec import steering_axes

# The paper's bound on normalised bending, below which the scope counts as aligned.
ALIGNED_BENDING = 0.35
# Normalised insertion above this is an advance.
ADVANCING = 0.3
# Navigation frames are decoded at least this large, and shrunk to the policy's size as they are drawn.
NAVIGATION_SIDE_PX = 96


@dataclass(frozen=True)
class Sources:
    tracking: Dataset
    navigation: Dataset

    def __post_init__(self) -> None:
        tracking, navigation = self.tracking.manifest.robot.roles, self.navigation.manifest.robot.roles
        if {*tracking, "insert"} != set(navigation):
            raise Refusal(
                f"{self.tracking.name} has the axes {', '.join(tracking)} and {self.navigation.name} has "
                f"{', '.join(navigation)}. Use tasks that steer alike, and a navigation task that inserts."
            )

    @property
    def robot(self) -> Robot:
        """The scope that inserts."""
        return self.navigation.manifest.robot


def advances(dataset: Dataset) -> bool:
    """Navigation does; tracking only bends."""
    robot = dataset.manifest.robot
    return "insert" in robot.roles and dataset.manifest.scales[robot.index("insert")] > SCALE_FLOOR


def find_sources(workspace: Workspace, tracking: str | None = None, navigation: str | None = None) -> Sources:
    """A name may be left out where the workspace has only one dataset of that kind."""

    def find(name: str | None, task: str, scene: str) -> Dataset:
        if name is not None:
            return load_dataset(workspace, name)
        datasets = (load_dataset(workspace, each) for each in dataset_names(workspace))
        fitting = [dataset for dataset in datasets if advances(dataset) == (task == "navigation")]
        if len(fitting) == 1:
            return fitting[0]
        if fitting:
            names = ", ".join(dataset.name for dataset in fitting)
            raise Refusal(f"any of {names} could be the {task} task. Name one with --{task}.")
        raise Refusal(
            f"Gen1 needs a {task} dataset. Import one with `endorsi data import`, or collect the twin's "
            f"{scene} with `endorsi data collect`."
        )

    return Sources(find(tracking, "tracking", "stomach"), find(navigation, "navigation", "colon"))


class Skill:
    """A source dataset's training split, with its commands in its own normalised units.

    They are in the order of `robot`'s axes, by default the dataset's own.
    """

    def __init__(self, dataset: Dataset, side_px: int, robot: Robot | None = None) -> None:
        robot = robot or dataset.manifest.robot
        self.name = dataset.name
        self.split = dataset.split("train")
        self._stored = self.split.frames(max(side_px, NAVIGATION_SIDE_PX) if advances(dataset) else side_px)
        self._side_px = side_px
        normalised = self.split.actions / np.array(dataset.manifest.scales, np.float32)
        self.commands = robot.by_axis(dataset.manifest.robot.by_role(normalised)).astype(np.float32)
        self.bending = np.abs(self.commands[:, steering_axes(robot.roles)]).max(axis=1, initial=0)
        self.insertion = self.commands[:, robot.index("insert")]
        self.advancing = self.insertion > ADVANCING
        self.aligned_advances = np.flatnonzero(self.advancing & (self.bending < ALIGNED_BENDING))

    def pictures(self, steps: NDArray[np.int64]) -> Image:
        """At the policy's size."""
        return np.stack([resize(picture, self._side_px) for picture in self._stored[steps]])

    def chunks(self, steps: NDArray[np.int64]) -> NDArray[np.float32]:
        return np.asarray(self.commands[self.split.window(steps, np.arange(CHUNK_STEPS))])
