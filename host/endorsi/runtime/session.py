"""One opened rig in real time, and all that an operator can do with it."""

import logging
import secrets
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from msgspec.structs import replace
from numpy.typing import ArrayLike

from endorsi.errors import Refusal
from endorsi.evidence.authorisations import next_authorisation
from endorsi.evidence.candidates import Candidate
from endorsi.evidence.recordings import start_recording
from endorsi.evidence.trials import Conditions, Kind, Label, find_trial, label_trial
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rigs import Rig
from endorsi.runtime.config import for_rig, loop_config
from endorsi.runtime.connection import Connection
from endorsi.runtime.controls import NO_HINT, Hint
from endorsi.runtime.interfaces import Pilot
from endorsi.runtime.interlock import announce_armed
from endorsi.runtime.planner import Planner, Provider, check_speed
from endorsi.runtime.pose import save_pose, was_left_known
from endorsi.runtime.readiness import check_ready, settle
from endorsi.runtime.runner import Attempt, TrialRunner, check_free_space
from endorsi.runtime.status import SessionStatus
from endorsi.runtime.stopping import check_passed
from endorsi.runtime.threads import OnTicks, TrialThreads
from endorsi_core import SECOND_NS, TICK_NS, Lease, LoopConfig, Reason

MAX_ARMING_S = 3.0  # motion must follow closely on the key that asked for it

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LoadedCandidate:
    """A candidate that is loaded, warm, and fast enough for this machine."""

    candidate: Candidate
    planner: Planner
    p99_ms: float


def prepare(
    workspace: Workspace, candidate: Candidate, rig: Rig, provider: Provider = "auto"
) -> LoadedCandidate:
    """Load a candidate for a rig, or refuse it. This opens no device."""
    next_authorisation(workspace, candidate, rig)
    planner = Planner.load(candidate, provider, threads=0)
    return LoadedCandidate(candidate, planner, check_speed(planner, candidate.name))


class RigSession:
    """An opened rig, which runs one trial or jog at a time.

    Any thread may call `stop`, `heartbeat`, `steer`, `set_hint` and `status`, which never block. Call the
    rest from one, after `begin`.
    """

    def __init__(self, workspace: Workspace, rig: Rig, connection: Connection) -> None:
        self.workspace, self.connection = workspace, connection
        self.camera, self.loop, self.simulator = connection.camera, connection.loop, connection.simulator
        self.conditions = Conditions()
        self.stops = 0  # a count, by which an arming knows of a stop that came after it was asked for
        self._last_stop = Reason.OPERATOR
        board = connection.board.digest if rig.driver == "serial" else None
        self._rig = replace(rig, declared_physical=connection.physical, declared_board=board)
        self._pose_trusted = False
        self._threads: TrialThreads | None = None
        self._interlock: socket.socket | None = None  # held while a trial or a jog is open

    @property
    def rig(self) -> Rig:
        return self.simulator.rig if self.simulator else self._rig

    @property
    def kind(self) -> Kind:
        if self.rig.is_twin:
            return "twin"
        if self.rig.is_physical:
            return "physical"
        return "replay" if self.rig.camera else "simulator"

    @property
    def resets_itself(self) -> bool:
        return self.simulator is not None

    @property
    def rule(self) -> str:
        return self.simulator.rule if self.simulator else ""

    @property
    def pose_known(self) -> bool:
        return self._pose_trusted and self.loop.snapshot().pose_known

    def begin(self, conditions: Conditions) -> None:
        """Take up the pose where the last run left it."""
        self.conditions = self.simulator.conditions if self.simulator else conditions
        self.loop.wire(self.config())
        self._pose_trusted = self.resets_itself or was_left_known(self.workspace, self.rig)
        # A simulated robot starts at its neutral pose.
        if self._pose_trusted and not (self.rig.is_physical or self.pose_known):
            self.loop.confirm_neutral()

    def config(self, candidate: Candidate | None = None, by_hand: bool = False) -> LoopConfig:
        manifest = candidate.manifest if candidate else None
        return loop_config(self.rig, manifest, self.connection.board, by_hand)

    def arm(
        self,
        loaded: LoadedCandidate,
        conditions: Conditions | None = None,
        who: str | None = None,
        since: int | None = None,
    ) -> str:
        """Use one authorised attempt, and return the trial's id.

        `since` is `stops` as it was when the person asked, if that was earlier. Any later stop cancels this.
        """
        check_passed(self.workspace, self.rig)
        pilot = for_rig(loaded.planner, loaded.candidate.manifest, self.rig.robot)
        return self._start_trial(pilot, loaded.candidate, conditions, who, since)

    def drive(
        self, conditions: Conditions | None = None, who: str | None = None, since: int | None = None
    ) -> str:
        """Start a recorded trial in which only a person steers."""
        return self._start_trial(None, None, conditions, who, since)

    def jog(
        self,
        pilot: Pilot | None = None,
        config: LoopConfig | None = None,
        on_ticks: OnTicks | None = None,
        since: int | None = None,
    ) -> None:
        """Let a person, or `pilot`, move the scope between trials, even with its pose unknown."""
        config = config or self.config(by_hand=pilot is None)
        attempt = Attempt(
            robot=self.rig.robot,
            config=config,
            pilot=pilot,
            replayed=self.kind == "replay",
            backing=pilot is None,
        )
        self._start(lambda: attempt, since, backing=attempt.backing, on_ticks=on_ticks)

    def steer(self, command: ArrayLike | None) -> None:
        """A person's command for each axis, which takes over until None. Repeat it within 250 ms."""
        if threads := self._threads:
            threads.runner.controls.steer(command)

    def set_hint(self, hint: Hint) -> None:
        if threads := self._threads:
            threads.runner.controls.set_hint(hint)

    def heartbeat(self) -> None:
        """The operator's controls are alive. Within 500 ms of the last call, the loop disarms."""
        # The loop finds a lapsed lease only at its next tick, so the renewal is dated back.
        self.loop.renew(Lease.OPERATOR, time.monotonic_ns() - 2 * TICK_NS)

    def stop(self, reason: Reason = Reason.OPERATOR) -> None:
        """Stop the motors now, and any arming under way. The trial stays open."""
        self._last_stop = reason
        self.stops += 1
        self.loop.stop(reason)

    def finish(self, label: Label | None = None, who: str | None = None) -> None:
        """Stop, label and seal what is open."""
        self.stop(Reason.EMERGENCY if label and label.outcome == "E" else Reason.OPERATOR)
        if self._threads is None or self._interlock is None:
            return
        threads, writer = self._threads, self._threads.runner.writer
        settle(self.loop)
        threads.end()
        log.info("%s", self.status().summary())
        # A label that is refused leaves the trial open for another try.
        if label and writer:
            self._label(writer.id, label, who)
        self._interlock.close()
        self._interlock = None
        if self.simulator:
            self.simulator.controls = None
        if writer and threads.recorder.is_alive():
            raise Refusal(f"the disk hangs, so trial {writer.id} is not sealed. The next run will seal it.")
        threads.runner.seal()
        self._save_pose(self.pose_known)
        if self.simulator and (writer or self.simulator.verdict):
            self.confirm_neutral()

    def confirm_neutral(self, who: str | None = None, wanted: Conditions | None = None) -> None:
        """The scope is straight and at its start: travel counts from here. A simulated one is put there."""
        self._check_closed()
        self._save_pose(True, who)
        self.loop.confirm_neutral()
        self._pose_trusted = True
        if self.simulator:
            self.conditions = self.simulator.reset(wanted)

    def status(self) -> SessionStatus:
        snapshot, threads = self.loop.snapshot(), self._threads
        is_open = self._interlock is not None
        runner = threads.runner if threads and is_open else None
        robot, now_ns = self.rig.robot, time.monotonic_ns()
        breakdowns = self.connection.breakdown, threads and threads.runner.breakdown
        detail = next((f" ({found.cause})" for found in breakdowns if found and found.cause), "")
        return SessionStatus(
            loop=snapshot,
            open=is_open,
            trial_id=runner.writer.id if runner and runner.writer else None,
            elapsed_s=(now_ns - runner.armed_ns) / SECOND_NS if runner else 0.0,
            plan_ms=threads.plan_ms if threads else None,
            cause=snapshot.reason.sentence + detail,
            proposed=robot.by_axis(snapshot.proposed),
            position=robot.by_axis(snapshot.position) * robot.rates,
            intervening=snapshot.armed and snapshot.intervention,
            hint=runner.controls.hint if runner else NO_HINT,
            sensors=self.connection.sensors.live(now_ns),
            verdict=self.simulator.verdict if self.simulator else None,
        )

    def _save_pose(self, known: bool, who: str | None = None) -> None:
        if not self.resets_itself:
            save_pose(self.workspace, self.rig, known, who)

    def _label(self, trial_id: str, label: Label, who: str | None) -> None:
        """Whoever is at the cart has the last word on a trial that was labelled elsewhere while open."""
        entry = find_trial(self.workspace, trial_id)
        if entry.label:
            label = replace(
                entry.label, outcome=label.outcome, cause=label.cause, reason="labelled at the cart"
            )
        label_trial(self.workspace, trial_id, label, who or entry.operator)

    def _start_trial(
        self,
        pilot: Pilot | None,
        candidate: Candidate | None,
        conditions: Conditions | None,
        who: str | None,
        since: int | None,
    ) -> str:
        if not self.pose_known:
            raise Refusal(
                f"the pose of rig {self.rig.name} is not known. Straighten the scope, bring it back to its "
                "start, and confirm the neutral pose."
            )
        check_free_space(self.workspace)
        given = conditions or self.conditions
        if not self.resets_itself:
            given = replace(given, seed=secrets.randbits(31))  # it only varies a policy's noise
        config = self.config(candidate, by_hand=pilot is None)

        def begin_attempt() -> Attempt:
            writer = start_recording(self.workspace, candidate, self.rig, self.kind, given, who)
            robot, replayed = self.rig.robot, self.kind == "replay"
            return Attempt(
                robot=robot, config=config, pilot=pilot, seed=given.seed, writer=writer, replayed=replayed
            )

        runner = self._start(begin_attempt, since)
        if self.simulator:
            self.simulator.controls = runner.controls
        assert runner.writer is not None
        return runner.writer.id

    def _start(
        self,
        begin_attempt: Callable[[], Attempt],
        since: int | None,
        backing: bool = False,
        on_ticks: OnTicks | None = None,
    ) -> TrialRunner:
        """Arm. `begin_attempt` may spend an authorised attempt, so it is called after every check."""
        stops = self.stops if since is None else since
        asked_s = time.monotonic()
        self._check_closed()
        if self._threads and (self._threads.planner.is_alive() or self._threads.recorder.is_alive()):
            raise Refusal("the last attempt's planner or recorder still hangs. Quit, and start again.")
        before = check_ready(self.rig, self.connection, backing)
        with self.workspace.ledger.transaction():
            if self.stops != stops:
                raise Refusal("a stop came before the motors were armed, so no attempt was used.")
            if time.monotonic() > asked_s + MAX_ARMING_S:
                raise Refusal("another command kept the ledger busy, so nothing was armed. Arm again.")
            self._save_pose(known=False)
            attempt = begin_attempt()
        interlock = announce_armed()
        runner = TrialRunner(self.loop, attempt, time.monotonic_ns, self.connection.sensors)
        runner.arm(before)
        # Arming clears the loop's latch, so a stop that came while the files were being opened is repeated.
        if self.stops != stops:
            self.loop.stop(self._last_stop)
        self._threads = TrialThreads(runner, self.camera, self.loop, on_ticks)
        self._interlock = interlock
        self._threads.start()
        log.info("%s armed", attempt.writer.id if attempt.writer else "a jog")
        return runner

    def _check_closed(self) -> None:
        if self._interlock is not None:
            raise Refusal("an attempt is still open. Label it first.")


@contextmanager
def open_session(
    workspace: Workspace, rig: Rig, connection: Connection, conditions: Conditions | None = None
) -> Iterator[RigSession]:
    """On leaving, for whatever reason, the motors stop and an open trial is sealed without a label."""
    session = RigSession(workspace, rig, connection)
    session.begin(conditions or Conditions())
    log.info("connected: %s, firmware %s", session.kind, connection.board.version)
    try:
        yield session
    finally:
        session.stop(Reason.INTERRUPTED)
        session.finish()
