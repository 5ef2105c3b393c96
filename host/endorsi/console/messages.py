"""What the page and the server say to each other. Pictures go beside these, as bare JPEG."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from endorsi.evidence.outcomes import Outcome
from endorsi.evidence.protocols import Action
from endorsi.robot.robot import Role

Phase = Literal["loading", "reset", "ready", "arming", "running", "stopped", "saving", "blocked", "done"]
Level = Literal["ok", "warn", "bad"]
Gear = Literal["slow", "medium", "fast"]
Share = Annotated[float, Meta(ge=-1, le=1)]
Way = tuple[Literal[-1, 0, 1], Literal[-1, 0, 1]]  # up, left
Click = tuple[int, float, float]


class Message(msgspec.Struct, frozen=True, tag=str.lower):
    pass


# From any page.


class Stop(Message, frozen=True):
    pass


class Drawn(Message, frozen=True):
    """A picture is on the screen, so another may be sent."""


class Claim(Message, frozen=True):
    """Asks for control."""


class Amend(Message, frozen=True, kw_only=True):
    trial: str
    seen: str  # the hash of the label that the form showed; empty if it showed none
    outcome: Outcome
    cause: str = ""
    note: str = ""
    click: Click | None = None
    reason: str = ""


class Deviate(Message, frozen=True):
    action: Action
    reason: str
    seen: int  # `Progress.due` as the form showed it


# From the page that has control.


class Beat(Message, frozen=True):
    """The page is visible and shows a live picture, and these controls are held."""

    axes: tuple[Share, ...] | None = None  # one for each of the robot's; None while nothing is held
    home: bool = False
    gear: Gear = "medium"


class Away(Message, frozen=True):
    """The operator cannot be watching: the page was hidden or lost the keyboard, or its picture is stale."""

    why: Literal["attention", "picture"] = "attention"


class Typed(Message, frozen=True):
    """A key was pressed that is no part of arming."""


class Hint(Message, frozen=True):
    way: Way


class Reset(Message, frozen=True):
    pass


class Arm(Message, frozen=True):
    setup_check: bool = False


class Mark(Message, frozen=True):
    outcome: Outcome


class Quit(Message, frozen=True):
    pass


Request = Stop | Drawn | Claim | Amend | Deviate | Beat | Away | Typed | Hint | Reset | Arm | Mark | Quit

# From the server.


class Gauge(msgspec.Struct, frozen=True):
    level: Level
    text: str


class Health(msgspec.Struct, frozen=True):
    camera: Gauge
    planner: Gauge
    tick: Gauge
    board: Gauge


class Live(Message, frozen=True, kw_only=True):
    """Sent with every picture, and as often when there is none."""

    phase: Phase
    control: bool
    motors: Literal["armed", "off", "unknown"]  # for a trial or a jog
    by_hand: bool  # no candidate steers the open attempt
    person: bool  # a person is driving now
    setup_check: bool
    last_trial: str | None  # the newest that this console armed
    notice: str
    obstacle: str  # why arming is not possible now
    elapsed_s: float
    # One value for each of the robot's axes, or None where it is not known or would unblind.
    proposed: list[float] | None
    executed: list[float] | None  # as the board reports it
    position: list[float] | None  # mm or degrees from the start pose
    withheld: str  # why there is no position
    hint: tuple[float, float]
    sensors: dict[str, Gauge]
    health: Health


class Card(msgspec.Struct, frozen=True):
    """Who steers the next attempt."""

    title: str
    subtitle: str = ""
    instruction: str = ""
    preflight: Gauge | None = None


class Tally(msgspec.Struct, frozen=True):
    name: str
    attempts: int
    success: int
    failure: int
    emergency: int
    unlabelled: int
    assisted: int
    interval: tuple[float, float] | None  # Wilson's, for the share of successes
    halted: bool = False
    verdict: Literal["reference", "better", "worse", "undecided"] | None = None
    p: float | None = None  # against the reference, and valid however often it is looked at


class GivenLabel(msgspec.Struct, frozen=True, kw_only=True):
    hash: str
    at: str
    who: str
    outcome: Outcome
    cause: str
    note: str
    click: Click | None
    reason: str


class ShownAttempt(msgspec.Struct, frozen=True):
    trial: str
    name: str
    counted: bool  # in the tally
    assisted: bool
    labels: list[GivenLabel]  # oldest first


class Progress(msgspec.Struct, frozen=True, kw_only=True):
    """What the ledger says. An attempt that is still open is in neither the tally nor the list."""

    card: Card
    left: int | None  # None when there is no set number
    total: Tally
    conditions: list[Tally] = []
    attempts: list[ShownAttempt]
    protocol: str | None = None
    due: int = 0  # the number of the protocol's next slot
    blinded: bool = False
    warning: str = ""
    cue: str = ""  # what must change on the bench before the next attempt
    hindrance: str = ""  # why the candidate may make no attempt


class ShownAxis(msgspec.Struct, frozen=True):
    role: Role
    name: str
    limit: float  # in motor units


class Briefing(Message, frozen=True, kw_only=True):
    """Sent when it changes."""

    rig: str
    kind: str
    simulated: bool  # the rig resets its own scene
    axes: list[ShownAxis]
    time_limit_s: float
    by_hand: bool  # a person steers the next attempt
    check_uses_attempt: bool
    setting: str  # the scene, specimen and condition that are recorded and counted
    rule: str  # what counts as success
    causes: tuple[str, ...]  # of failure
    progress: Progress


class Answer(Message, frozen=True):
    """To a request that the session has carried out, or refused."""

    to: str
    error: str = ""
