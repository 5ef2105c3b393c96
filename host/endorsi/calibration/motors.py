"""Which motors drive a rig's axes, and the loop's settings for moving only some of them."""

from dataclasses import dataclass

from msgspec.structs import replace

from endorsi.robot.rigs import Rig
from endorsi.robot.robot import ROLES, Role
from endorsi.runtime.config import loop_config
from endorsi_core import BoardInfo, LoopConfig

Signs = tuple[int, ...]


@dataclass(frozen=True)
class Motors:
    rig: Rig
    board: BoardInfo

    def of(self, role: Role) -> dict[int, str]:
        """The names of one role's motors, by their places in the rig's `signs`."""
        if self.rig.driver != "serial":
            return {self.rig.robot.index(role): self.rig.robot.axis(role).name}
        channels = enumerate(self.board.channels)
        return {place: f"M{place + 1}" for place, channel in channels if channel.role == ROLES.index(role)}

    @property
    def signs(self) -> Signs:
        """The rig's, with one for every motor in use. A rig file need not list those after M4."""
        count = 1 + max(place for role in self.rig.robot.roles for place in self.of(role))
        return (*self.rig.signs, *(1,) * (count - len(self.rig.signs)))

    def config(self, signs: Signs) -> LoopConfig:
        """The loop's settings for these signs, with no swap. A sign of 0 leaves that motor off."""
        return loop_config(replace(self.rig, signs=signs, swap_bending=False), board=self.board, by_hand=True)
