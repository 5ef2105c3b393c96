"""What can run in virtual time: a scene of the twin, or the environment of a `gym` rig."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

from msgspec.structs import replace

from endorsi.drivers.gym import Simulation, make_env
from endorsi.errors import Refusal
from endorsi.evidence.trials import Conditions, Kind
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rigs import Rig
from endorsi.twin.seeds import short_seed

Settings = Mapping[str, Any]  # the options of an environment's `reset`

DEFAULT_SCENE = "plate"
TWIN_ENVS = "endorsi.twin.envs:"


@dataclass(frozen=True)
class Simulator:
    """All that another process needs to make the same trials."""

    rig: Rig
    scene: str | None  # the twin's, or on a `gym` rig any name
    settings: Settings
    workspace: Workspace | None

    @property
    def kind(self) -> Kind:
        return "simulator" if self.rig.env else "twin"

    @property
    def recorded_scene(self) -> str | None:
        return self.scene if self.rig.env else describe_scene(str(self.scene), self.settings)

    def conditions(self, seed: int, given: Conditions | None = None) -> Conditions:
        """As a trial records them."""
        settings = describe_settings(self.settings) if self.rig.env else ""
        return replace(given or Conditions(), scene=self.recorded_scene, seed=seed, settings=settings)

    def open(self, pictures: bool = True, judged: bool = True) -> Simulation:
        """A new environment. Only the twin can do without pictures or a judge."""
        if self.rig.env:
            is_twin_env = self.rig.env.startswith(TWIN_ENVS)
            options = {"rig": self.rig, "workspace": self.workspace} if is_twin_env else {}
            return Simulation(make_env(self.workspace, self.rig, **options), self.rig, self.settings)
        # Only here, so that a `gym` rig needs none of the twin's libraries.
        from endorsi.twin.envs import TwinEnv

        env = TwinEnv(str(self.scene), self.rig, self.workspace, pictures, judged)
        return Simulation(env, self.rig, self.settings, endless=not judged)

    def reset_seed(self, number: int) -> int:
        return short_seed(number) if self.rig.env else number


def find_simulator(
    rig: Rig | None, scene: str | None, settings: Settings, workspace: Workspace | None = None
) -> Simulator:
    """A `gym` rig's environment, or else the twin, with the scope of a lab's rig or the scene's own."""
    if rig and rig.env:
        return Simulator(rig, scene, settings, workspace)
    from endorsi.twin.envs import check_scene, rig_for

    scene = scene or DEFAULT_SCENE
    if rig is None or rig.is_twin:
        rig = rig_for(scene, workspace)
    else:
        # The twin's motors and camera are wired as they should be.
        wiring = {"signs": (1,) * len(rig.signs), "swap_bending": False}
        rig = replace(rig, crop=None, rotation=0, mirror=False, **wiring)
    check_scene(scene, settings, workspace, rig)
    return Simulator(rig, scene, settings, workspace)


def describe_settings(settings: Settings) -> str:
    shown = {key: f"{value:.10g}" if isinstance(value, Real) else value for key, value in settings.items()}
    return " ".join(f"{key}={shown[key]}" for key in sorted(shown))


def describe_scene(scene: str, settings: Settings) -> str:
    """As a twin trial's conditions name it. Who helps is no part of the scene."""
    of_scene = {key: value for key, value in settings.items() if key != "operator"}
    return f"{scene} {describe_settings(of_scene)}".strip()


def parse_settings(pairs: Iterable[str]) -> dict[str, Any]:
    """From `key=value` arguments. A value is JSON, such as a number, or else plain text."""
    settings: dict[str, Any] = {}
    for pair in pairs:
        key, _, text = (part.strip() for part in pair.partition("="))
        if not key or not text:
            raise Refusal(f"a setting is a key and a value, such as delay_ms=200, not {pair!r}.")
        if key in settings:
            raise Refusal(f"{key} is set twice. Give it once.")
        try:
            settings[key] = json.loads(text)
        except ValueError:
            settings[key] = _number_or_text(text)
    return settings


def _number_or_text(text: str) -> float | str:
    """People write numbers that JSON does not, such as .5 and +2."""
    try:
        return float(text)
    except ValueError:
        return text
