"""What can steer in virtual time: a frozen candidate, a visual servo, a script, or a simulator's hands."""

from collections.abc import Callable
from typing import Any, Final, Literal

from endorsi.drivers.gym import Simulation
from endorsi.errors import Refusal
from endorsi.evidence.candidates import Candidate, Manifest
from endorsi.evidence.trials import TELEOP
from endorsi.robot.robot import Robot
from endorsi.runtime.config import for_rig
from endorsi.runtime.interfaces import Pilot
from endorsi.runtime.planner import Planner, Provider
from endorsi.twin.servo import IBVS, IBVS_TUNED, Servo

Script = Literal["straight", "teacher"]  # they see the twin's hidden state, and never the picture
SCRIPTS: Final = ("straight", "teacher")
Contender = Candidate | Servo | Script | Literal["teleop"]

HUGE_BYTES = 1 << 29

BUILT_INS: dict[str, Contender] = {
    "ibvs": IBVS,
    "ibvs-tuned": IBVS_TUNED,
    "straight": "straight",
    "teacher": "teacher",
    TELEOP: "teleop",
}


def manifest_of(policy: Contender, robot: Robot | None = None) -> Manifest:
    return Manifest(name=policy, robot=robot) if isinstance(policy, str) else policy.manifest


def is_huge(policy: Contender) -> bool:
    """Whether a copy of its graph for each core would fill memory. One copy then gets all, or the GPU."""
    return isinstance(policy, Candidate) and policy.size_bytes > HUGE_BYTES


def pilot_maker(policy: Contender, simulation: Simulation, provider: Provider) -> Callable[[], Pilot | None]:
    """Loads a graph once for many trials. Call the result after each reset."""
    if policy == TELEOP:
        return lambda: None
    if isinstance(policy, str):
        return lambda: _script(policy, simulation.env.unwrapped)
    if isinstance(policy, Candidate):
        planner = Planner.load(policy, provider, threads=0 if is_huge(policy) else 1)
    else:
        planner = Planner(policy.graph())
    pilot = for_rig(planner, policy.manifest, simulation.rig.robot)
    return lambda: pilot


def _script(name: str, env: Any) -> Pilot:
    from endorsi.twin.envs import TwinEnv
    from endorsi.twin.operators import Straight, Teacher

    if not isinstance(env, TwinEnv):
        raise Refusal(
            f"`{name}` needs the twin's hidden state. On this rig, `teleop` lets its own hands drive."
        )
    return Teacher(env) if name == "teacher" else Straight(env)
