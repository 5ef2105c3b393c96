"""The course of each attempt, for the page and the terminal alike: reset, arm, label.

The phase is never stored. It follows from the rig and the ledger, so it cannot fall behind either.
"""

import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Self

import numpy as np
from msgspec.structs import replace

from endorsi.console.jog import Jog
from endorsi.console.messages import Amend, Beat, Deviate, Phase
from endorsi.console.queues import NextTrial, TrialQueue
from endorsi.console.teleop import HandControls
from endorsi.console.worker import Worker
from endorsi.errors import Refusal
from endorsi.evidence.outcomes import Outcome
from endorsi.evidence.trials import Label, find_trial, label_trial
from endorsi.runtime.planner import Provider
from endorsi.runtime.session import LoadedCandidate, RigSession, prepare
from endorsi_core import Reason

LEDGER_POLL_S = 0.2
# Further than this from the start, in mm or degrees, a reset by habit would hide real travel from the limits.
FAR_FROM_START = 10.0
BETWEEN_ATTEMPTS: tuple[Phase, ...] = ("reset", "ready", "blocked", "done")
HELD_BACK = (Reason.TRAVEL_LIMIT, Reason.HANDS_LAPSED, Reason.NO_PICTURE)
STILL_OPEN = "an attempt is still open. Label it first."


class OperatorSession:
    """One operator's work through a queue of trials on an opened rig.

    Any thread may call the public methods. One thread does what is slow, and a stop never waits for it.
    The methods that return a future run in the order of calling.
    """

    def __init__(
        self,
        cart: RigSession,
        trials: TrialQueue,
        who: str | None = None,
        provider: Provider = "auto",
        reset_each: bool = True,
    ) -> None:
        """Without `reset_each`, an attempt may start from wherever the scope is known to be."""
        self.cart, self.trials = cart, trials
        self._who, self._provider, self._reset_each = who, provider, reset_each
        self._controls = HandControls(cart.rig.robot)
        self._jog = Jog(cart, self._controls)
        self._worker = Worker(self._follow)
        self._busy: Phase | None = "loading"
        self._heads: dict[str, str] | None = None  # of the ledger, when it was last read
        self._look_s = 0.0  # when the ledger is next looked at
        self._prepared: NextTrial | None = None
        self._load_failure = ""
        # What was due, and the rig's count of stops, when the start pose was confirmed.
        self._confirmed: tuple[NextTrial | None, int] | None = None
        self._asked = ""  # the question that the last reset met, which a second reset answers
        self._stopped_by = ""  # why the motors were stopped, where the loop's reason says too little
        self._trouble = ""  # the failure of work that nobody waited for
        self.loaded: LoadedCandidate | None = None
        self.armed: NextTrial | None = None  # the newest attempt that this session armed
        self.last_trial: str | None = None
        self.due, self.progress = trials.read()

    def __enter__(self) -> Self:
        """Refuses if the candidate cannot run, unless there is a protocol or an attempt to look after."""
        self._catch_up()
        self._busy = None
        refusal = self._load_failure or ("" if self.progress.attempts else self.progress.hindrance)
        if refusal and not self.progress.protocol:
            raise Refusal(refusal)
        self._worker.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(Reason.INTERRUPTED)
        self._worker.end()

    @property
    def phase(self) -> Phase:
        # Read on both sides of the status, so that a job which starts or ends in between is still seen.
        busy, status = self._busy, self.cart.status()
        if busy := self._busy or busy:
            return busy
        if status.trial_id:
            return "running" if status.loop.armed else "stopped"
        if self.due is None:
            return "done"
        if self.progress.hindrance or self._load_failure:
            return "blocked"
        confirmed = self._confirmed == (self.due, self.cart.stops) or not self._reset_each
        return "ready" if confirmed and self.cart.pose_known and not status.open else "reset"

    @property
    def notice(self) -> str:
        """What the operator must know in this phase, beyond its name."""
        phase, status = self.phase, self.cart.status()
        if phase == "stopped" and (verdict := status.verdict):
            return f"The simulation has ended the attempt, and judges it {verdict.outcome} ({verdict.cause})."
        if phase == "stopped":
            return self._stopped_by or status.cause
        if status.loop.reason in HELD_BACK:
            return status.cause
        trouble = (self._stopped_by or self._jog.failure) if self._jog.failure else self._trouble
        if phase in ("blocked", "done"):
            return f"{trouble} {self.trials.conceal(self.progress.hindrance or self._load_failure)}".strip()
        return trouble or (self.progress.cue if phase == "reset" else "")

    @property
    def question(self) -> str:
        """Why the last reset was not taken at its word. It holds the travel, so it lapses with any motion."""
        return self._asked if self._asked and self._asked == self._far_from_start() else ""

    def stop(self, reason: Reason, explanation: str = "") -> None:
        """Also cancels any arming that was asked for before now, and the confirmation of the pose."""
        if self.cart.loop.armed:
            self._stopped_by = explanation
        self.cart.stop(reason)
        self._controls.drop()

    def beat(self, beat: Beat) -> None:
        """The operator is watching. Whatever they hold drives the scope, in place of any candidate."""
        self.cart.heartbeat()
        position = self.cart.status().position if beat.home and self.cart.pose_known else None
        self.cart.steer(self._controls.command(beat, position))

    def reset(self) -> Future[None]:
        """Confirm the start pose or, when blocked, try again."""
        return self._worker.submit(self._reset)

    def take_back_reset(self) -> Future[None]:
        def forget() -> None:
            self._confirmed, self._asked = None, ""

        return self._worker.submit(forget)

    def arm(self, setup_check: bool = False) -> Future[None]:
        if self.phase != "ready":
            raise Refusal(self.notice or "nothing is ready to arm. Confirm the start pose first.")
        shown, stops = self.due, self.cart.stops
        return self._worker.submit(lambda: self._arm(shown, setup_check, stops))

    def mark(self, outcome: Outcome, cause: str = "") -> Future[None]:
        self.stop(Reason.EMERGENCY if outcome == "E" else Reason.OPERATOR)
        return self._worker.submit(lambda: self._mark(outcome, cause))

    def amend(self, request: Amend) -> Future[None]:
        return self._worker.submit(lambda: self._amend(request))

    def deviate(self, request: Deviate) -> Future[None]:
        return self._worker.submit(lambda: self._deviate(request))

    def check_labelled(self) -> None:
        """For when the operator has left: refuses if an attempt is still open."""
        if trial_id := self.cart.status().trial_id:
            raise Refusal(
                f"interrupted, so the motors were stopped. Trial {trial_id} is kept; "
                f"label it in the console, or with `endorsi trials label {trial_id} S|F|E`."
            )

    def _follow(self) -> None:
        """Follow the controls and the ledger. Nobody waits for this, so a failure stops the motors."""
        try:
            if self._jog.follow(may_start=self.phase in BETWEEN_ATTEMPTS):
                self._stopped_by = self._trouble = ""
            if time.monotonic() > self._look_s:
                self._look_s = time.monotonic() + LEDGER_POLL_S
                self._catch_up()
        except Exception as error:
            self._trouble = self.trials.conceal(str(error))
            self.stop(Reason.INTERRUPTED, self._trouble)

    @contextmanager
    def _doing(self, phase: Phase) -> Iterator[None]:
        before, self._busy = self._busy, phase
        try:
            yield
        finally:
            self._busy = before

    def _catch_up(self) -> None:
        """Take in what any process has recorded, and prepare the attempt that is then due."""
        open_trial = self.cart.status().trial_id
        if (heads := self.cart.workspace.ledger.heads()) != self._heads:
            self.due, self.progress = self.trials.read(open_trial)
            self._heads = heads
        if self.due and self.due != self._prepared and not open_trial and not self.progress.hindrance:
            with self._doing("loading"):
                self._prepared, self._load_failure = self.due, ""
                try:
                    self._prepare(self.due)
                except (Refusal, OSError) as error:
                    self._load_failure = str(error)

    def _prepare(self, due: NextTrial) -> None:
        self._jog.end()
        # While blinded, a wait that did not come would say that the same candidate runs again.
        if self.loaded and (self.loaded.candidate != due.candidate or self.progress.blinded):
            self.loaded = None  # two large policies may not fit in memory together
        if due.candidate and not self.loaded:
            self.loaded = prepare(self.cart.workspace, due.candidate, self.cart.rig, self._provider)
        if self.cart.resets_itself:
            self.cart.confirm_neutral(wanted=due.conditions)

    def _reset(self) -> None:
        self._jog.end()
        self._trouble = ""
        if self.phase == "blocked":
            self._prepared = None
            self._catch_up()
        elif self.due and self.phase in ("reset", "ready"):
            if (question := self._far_from_start()) and question != self._asked:
                self._confirmed, self._asked = None, question
                return
            self.cart.confirm_neutral(self._operator(), self.due.conditions)
            self._confirmed, self._asked = (self.due, self.cart.stops), ""

    def _far_from_start(self) -> str:
        away = np.abs(self.cart.rig.robot.by_role(self.cart.status().position))
        if self.cart.resets_itself or not self.cart.pose_known or away.max() <= FAR_FROM_START:
            return ""
        return f"The scope should be {away[0]:.0f} mm and {np.linalg.norm(away[1:]):.0f}° from its start."

    def _arm(self, shown: NextTrial | None, setup_check: bool, stops: int) -> None:
        if self.phase != "ready" or shown is None or stops != self.cart.stops:
            return
        with self._doing("arming"):
            self._catch_up()
            if self.progress.hindrance or self.due != shown:
                raise Refusal(
                    self.progress.hindrance or "the attempt that is due has changed. Look again, then arm."
                )
            self.armed = attempt = self.trials.setup_check(shown) if setup_check else shown
            conditions = attempt.conditions
            if self.cart.resets_itself:
                staged = self.cart.conditions
                conditions = replace(
                    conditions, scene=staged.scene, settings=staged.settings, seed=staged.seed
                )
            self._stopped_by = self._trouble = ""
            self._look_s = 0.0
            if attempt.candidate and self.loaded:
                self.last_trial = self.cart.arm(self.loaded, conditions, self._who, since=stops)
            else:
                self.last_trial = self.cart.drive(conditions, self._operator(), since=stops)

    def _mark(self, outcome: Outcome, cause: str) -> None:
        status = self.cart.status()
        if not status.trial_id:
            return
        if status.verdict and (status.verdict.outcome == "S") == (outcome == "S"):
            cause = cause or status.verdict.cause
        elif outcome == "F" and status.loop.reason == Reason.TIME_LIMIT:
            cause = cause or "time"
        with self._doing("saving"):
            try:
                self.cart.finish(Label(outcome=outcome, cause=cause), self._who)
            finally:
                self._heads = None
                self._catch_up()

    def _amend(self, request: Amend) -> None:
        if request.trial == self.cart.status().trial_id:
            raise Refusal(STILL_OPEN)
        label = Label(
            outcome=request.outcome,
            cause=request.cause,
            note=request.note,
            click=request.click,
            reason=request.reason,
        )
        try:
            label_trial(self.cart.workspace, request.trial, label, self._operator(), request.seen)
        finally:  # a refusal may come of what another process recorded, which must then be shown with it
            self._catch_up()

    def _deviate(self, request: Deviate) -> None:
        if self.cart.status().trial_id:
            raise Refusal(STILL_OPEN)
        try:
            self.trials.deviate(request, self._operator())
        finally:
            self._catch_up()

    def _operator(self) -> str | None:
        """Who is at the controls: as named, or else who armed last, or else as the ledger has it."""
        if self._who is None and self.last_trial:
            return find_trial(self.cart.workspace, self.last_trial).operator
        return self._who or self.trials.operator()
