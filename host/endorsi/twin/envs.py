"""The twin as Gymnasium environments. Importing this registers `endorsi/SCENE-v0` for each built-in scene."""

from itertools import cycle
from os import PathLike
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike, NDArray

from endorsi.errors import Refusal
from endorsi.evidence.video import RATE_HZ, Image
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rigs import Rig
from endorsi.twin.catalogue import SCENES, find_scene
from endorsi.twin.hands import Hands
from endorsi.twin.interfaces import Advice, Options, TrialState
from endorsi_core import FRAME_SIDE

OPERATORS = ("absent", "drives", "rescues")

Info = dict[str, Any]


class TwinEnv(gymnasium.Env[Image, ArrayLike]):
    """A step is one tick. An action is a velocity for each of `robot.axes`, in motor units."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": RATE_HZ}  # noqa: RUF012
    world: TrialState  # from `reset` on

    def __init__(
        self,
        scene: str,
        rig: Rig | None = None,
        workspace: Workspace | str | PathLike[str] | None = None,
        pictures: bool = True,
        judged: bool = True,
        render_mode: str | None = None,
    ) -> None:
        """`workspace` holds the scenes that a lab added. Without `pictures`, two stills alternate, which
        serves a pilot who never looks. Unless it is `judged`, a trial never ends."""
        if not isinstance(workspace, Workspace | None):
            workspace = Workspace(Path(workspace))
        self._task = find_scene(scene, workspace)
        self._pictures, self._judged, self.render_mode = pictures, judged, render_mode
        self.rig = rig or self._task.rig
        self.robot = self.rig.robot
        most = np.array([axis.max_command for axis in self.robot.axes], np.float32)
        self.action_space = gymnasium.spaces.Box(-most, most)
        self.observation_space = gymnasium.spaces.Box(0, 255, (FRAME_SIDE, FRAME_SIDE, 3), np.uint8)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Image, Info]:
        super().reset(seed=seed)
        operator, settings = _split(options or {})
        number = int(self.np_random.integers(2**62)) if seed is None else seed
        self.world = world = self._task.attempt(settings, self.rig, number, self._judged)
        rescuer = operator == "rescues"
        self._hands = None if operator == "absent" else Hands(self.robot, rescuer, world.operator_rng)
        self._stills = None if self._pictures else cycle([world.capture(), world.capture()])
        return self._observe(np.zeros(len(self.robot.axes)))

    def step(self, action: ArrayLike) -> tuple[Image, float, bool, bool, Info]:
        command = np.asarray(action, np.float64)
        if command.shape != self.action_space.shape or not np.isfinite(command).all():
            raise Refusal(f"an action is a finite number for each of {', '.join(self.robot.names)}.")
        self.world.step(command)
        verdict = self.world.judge(float(self.robot.by_role(command)[0])) if self._judged else None
        frame, info = self._observe(command)
        if verdict is None:
            return frame, 0.0, False, False, info
        info |= {"outcome": verdict.outcome, "cause": verdict.cause, **self.measures()}
        out_of_time = verdict.cause == "time"
        return frame, float(verdict.outcome == "S"), not out_of_time, out_of_time, info

    def render(self) -> Any:
        """The latest observation."""
        return self._frame if self.render_mode else None

    @property
    def rule(self) -> str:
        return self.world.rule

    def advice(self) -> Advice:
        return self.world.advice()

    def measures(self) -> dict[str, float]:
        """What a trial's last `info` holds for tables, for a caller who ends the trial sooner."""
        return self.world.measures()

    def _observe(self, executed: NDArray[np.float64]) -> tuple[Image, Info]:
        self._frame = next(self._stills) if self._stills else self.world.capture()
        info = self.world.readings()
        if self._hands and (held := self._hands.command(self.advice(), executed)) is not None:
            info["hands"] = held
        return self._frame, info


def rig_for(scene: str, workspace: Workspace | None = None) -> Rig:
    """The nominal rig of the scope that faces a scene."""
    return find_scene(scene, workspace).rig


def check_scene(
    scene: str, options: Options, workspace: Workspace | None = None, rig: Rig | None = None
) -> None:
    """Refuse what `reset` would, without building anything."""
    task = find_scene(scene, workspace)
    task.check(_split(options)[1], rig or task.rig)


def _split(options: Options) -> tuple[str, Options]:
    settings = dict(options)
    operator = settings.pop("operator", "absent")
    if operator not in OPERATORS:
        raise Refusal(f"the operator is one of {', '.join(OPERATORS)}, not {operator!r}.")
    return str(operator), settings


for _name in SCENES:
    gymnasium.register(f"endorsi/{_name}-v0", f"{__name__}:TwinEnv", kwargs={"scene": _name})
