"""A Gymnasium environment as a robot: one step is one tick."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from endorsi.drivers.lab_code import allow_code, describe_error
from endorsi.drivers.pictures import as_frame
from endorsi.errors import Refusal
from endorsi.evidence.outcomes import Outcome
from endorsi.evidence.trials import MAX_CAUSE_CHARACTERS, Conditions, Label
from endorsi.evidence.video import Image
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rigs import Rig
from endorsi.runtime.controls import NO_HINT, Hint
from endorsi.runtime.sensors import Values

Env = gymnasium.Env[Any, Any]
Info = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Step:
    """What an environment gave, checked and in the runtime's terms."""

    pixels: Image
    hint: Hint
    hands: Values | None  # a person's command, while one holds the controls
    readings: Mapping[str, object]
    verdict: Label | None  # once the episode has ended
    info: Info


def make_env(workspace: Workspace | None, rig: Rig, **options: Any) -> Env:
    """The environment that a `gym` rig names, unless it does not fit the rig."""
    assert rig.env is not None
    allow_code(workspace, rig)
    try:
        env = gymnasium.make(rig.env, disable_env_checker=True, **(rig.options | options))
    except Exception as error:
        raise Refusal(
            f"cannot make the environment {rig.env} ({describe_error(error)}). Mend `env` in rig {rig.name}, "
            "and put its module beside that file or on PYTHONPATH."
        ) from error
    if env.metadata.get("physical"):
        raise Refusal(
            f"{rig.env} says that it is physical, and its `reset` would move the robot past every limit. "
            "Drive it through a Python class: see docs/add-your-robot.md."
        )
    names = rig.robot.names
    if env.action_space.shape != (len(names),):
        raise Refusal(
            f"{rig.env} takes actions in {env.action_space}, and rig {rig.name} has the axes "
            f"{', '.join(names)}. Mend `axes`: an action must be one velocity for each."
        )
    return env


class Simulation:
    """An environment with its rig. `options` go to every reset. One that is `endless` has no judge."""

    def __init__(self, env: Env, rig: Rig, options: Info, endless: bool = False) -> None:
        self.env, self.rig, self.options, self.endless = env, rig, options, endless
        self._axes = len(rig.robot.axes)
        self._action_type = env.action_space.dtype if rig.env else np.float64

    def reset(self, seed: int) -> Step:
        try:
            observation, info = self.env.reset(seed=seed, options=dict(self.options) or None)
            return self._read(observation, info, None)
        except Exception as error:
            raise self._failure("reset", error) from error

    def step(self, command: ArrayLike) -> Step:
        try:
            observation, _, ended, timed_out, info = self.env.step(np.array(command, self._action_type))
            return self._read(observation, info, _verdict(info, ended) if ended or timed_out else None)
        except Exception as error:
            raise self._failure("step", error) from error

    def _read(self, observation: object, info: Info, verdict: Label | None) -> Step:
        hint, hands = _numbers(info, "hint", 2), _numbers(info, "hands", self._axes)
        return Step(
            pixels=as_frame(_picture_in(observation), self.rig),
            hint=NO_HINT if hint is None else (float(hint[0]), float(hint[1])),
            hands=hands,
            readings=_readings(info),
            verdict=verdict,
            info=info,
        )

    def _failure(self, call: str, error: Exception) -> Refusal:
        where = f"`{call}` of {self.rig.env} failed: " if self.rig.env else ""
        return Refusal(where + describe_error(error))


class Episode(NamedTuple):
    """An attempt that a simulation is to stage."""

    simulation: Simulation
    seed: int  # for its `reset`
    conditions: Conditions


def _picture_in(observation: object) -> object:
    if not isinstance(observation, Mapping):
        return observation
    pictures = [value for value in observation.values() if np.ndim(value) == 3]
    if len(pictures) != 1:
        raise Refusal(f"its observation holds {len(pictures)} pictures. Wrap it so that it gives one.")
    return pictures[0]


def _numbers(info: Info, key: str, count: int) -> Values | None:
    if info.get(key) is None:
        return None
    values = np.array(info[key], np.float64)
    if values.shape != (count,) or not np.isfinite(values).all():
        raise Refusal(f'info["{key}"] must be {count} finite numbers, not {info[key]!r:.60}.')
    return values


def _readings(info: Info) -> Mapping[str, object]:
    readings = info.get("sensors")
    if readings is not None and not isinstance(readings, Mapping):
        raise Refusal(f'info["sensors"] must be a dictionary of readings by name, not {readings!r:.60}.')
    return readings or {}


def _verdict(info: Info, ended: bool) -> Label:
    outcome: Any = info.get("outcome")
    if outcome is None and "is_success" in info:
        outcome = "S" if info["is_success"] else "F"
    if outcome is None and not ended:
        outcome = "F"
    if outcome not in get_args(Outcome):
        raise Refusal('an episode must end with info["outcome"], which is S, F or E, or info["is_success"].')
    failure = "failed" if ended else "time"
    cause = info.get("cause") or ("passed" if outcome == "S" else failure)
    return Label(outcome=outcome, by="judge", cause=str(cause)[:MAX_CAUSE_CHARACTERS])
