"""A person's permission to run one candidate on one rig configuration, and what must be known first."""

from typing import Any

import msgspec

from endorsi.errors import Refusal
from endorsi.evidence.candidates import Candidate
from endorsi.evidence.ledger import Event
from endorsi.evidence.trials import MAX_NOTE_CHARACTERS
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rigs import Rig, rig_names, twin_rig
from endorsi.robot.robot import Robot

# Format 1 checked every candidate on ER2. Calibration moves a rate by less than this factor; ER1's is 12.
FORMAT_1_RATE_FACTOR = 2.0


class Preflight(msgspec.Struct, frozen=True):
    """The ledger's `preflight` event; its subject is the candidate's digest."""

    hazards: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    figures: dict[str, float] = {}
    robot: Robot | None = None  # the one that it was run for; format 1 did not say
    scene: str = ""
    trials: int = 0

    @property
    def passed(self) -> bool:
        return not self.hazards

    def was_run_for(self, robot: Robot) -> bool:
        """Whether `robot` has the axes and rates that were checked, and limits that are no looser."""
        if self.robot is None or set(self.robot.roles) != set(robot.roles):
            return False
        pairs = ((axis, self.robot.axis(axis.role)) for axis in robot.axes)
        return all(a.rate == b.rate and a.max_command <= b.max_command and a.rise <= b.rise for a, b in pairs)


class Authorisation(msgspec.Struct, frozen=True):
    """The ledger's `authorisation` event; its subject is the candidate's digest."""

    rig: str
    rig_digest: str
    trials: int
    override: str | None = None  # why it may run without a passed pre-flight check
    after: tuple[str, ...] = ()  # the hashes of the candidate's withdrawals that its giver knew of
    hazards: tuple[str, ...] | None = None  # likewise, of its failed checks; None in format 1


class Withdrawal(msgspec.Struct, frozen=True):
    """The ledger's `withdrawal` event; its subject is the candidate's digest.

    It voids every authorisation that was given without knowing of it, in any copy of the workspace.
    """

    rig: str | None  # None is every rig
    attempts: int  # how many were left, as far as this copy knew
    reason: str


class SignCheck(msgspec.Struct, frozen=True):
    """The ledger's `sign-check` event; its subject is the rig's wiring digest."""

    rig: str
    passed: bool
    findings: Any
    after: tuple[str, ...] | None = None  # the hashes of the failures that it answers; None in format 1
    board: str | None = None  # the digest of the serial board's configuration at the time
    simulated: bool = False  # the rig's class then said that no real motor moved


def record_preflight(workspace: Workspace, candidate: Candidate, result: Preflight) -> None:
    workspace.ledger.append("preflight", candidate.digest, result)


def _checks(workspace: Workspace, digest: str) -> dict[Event, Preflight]:
    return {event: event.read(Preflight) for event in workspace.ledger.events("preflight", subject=digest)}


def latest_preflight(
    workspace: Workspace, candidate: Candidate, robot: Robot | None = None
) -> Preflight | None:
    """The newest check, for `robot` if one is given, with every hazard that any check has found.

    A frozen candidate does not change, so a later pass has only failed to find a hazard again.
    """
    checks = _checks(workspace, candidate.digest).values()
    hazards = tuple(dict.fromkeys(hazard for check in checks for hazard in check.hazards))
    relevant = [check for check in checks if robot is None or check.hazards or check.was_run_for(robot)]
    return msgspec.structs.replace(relevant[-1], hazards=hazards) if relevant else None


def objections(workspace: Workspace, digest: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The hashes of a candidate's withdrawals, and of its failed checks."""
    withdrawals = tuple(event.hash for event in workspace.ledger.events("withdrawal", subject=digest))
    failures = tuple(event.hash for event, check in _checks(workspace, digest).items() if check.hazards)
    return withdrawals, failures


def describe_preflight(result: Preflight | None) -> str:
    if result is None:
        return "not run"
    return "; ".join(["passed" if result.passed else "FAILED", *result.hazards, *result.warnings])


def record_sign_check(
    workspace: Workspace, rig: Rig, findings: object, who: str, passed: bool = True
) -> None:
    """Record whether each motor, M1 and M2 separately, was seen to move the way this rig file says."""
    with workspace.ledger.transaction():
        failures = tuple(
            event.hash for event, check in _sign_checks(workspace, rig).items() if not check.passed
        )
        simulated = rig.declared_physical is False
        entry = SignCheck(
            rig.name, passed, findings, failures if passed else (), rig.declared_board, simulated
        )
        workspace.ledger.append("sign-check", rig.wiring_digest, entry, who)


def _sign_checks(workspace: Workspace, rig: Rig) -> dict[Event, SignCheck]:
    """The checks of this wiring.

    A class can become physical under the same rig file, and a pass of its stand-in then shows nothing.
    """
    events = workspace.ledger.events("sign-check", subject=rig.wiring_digest)
    checks = {event: event.read(SignCheck) for event in events}
    return {
        e: check for e, check in checks.items() if not (check.passed and check.simulated and rig.is_physical)
    }


def signs_ever_passed(workspace: Workspace, rig: Rig) -> bool:
    return any(check.passed for check in _sign_checks(workspace, rig).values())


def signs_checked(workspace: Workspace, rig: Rig, anywhere: bool = False) -> bool:
    """Whether this wiring has a passed sign check that still stands.

    Two carts can have the same rig file, so a pass counts only in the copy of the workspace that made it.
    A failure that it did not know of counts wherever it was, until that copy passes again. `anywhere` is for
    a workstation, which authorises for a cart.
    """
    checks = _sign_checks(workspace, rig)
    own_chain = workspace.ledger.chain
    passes = {event: check.after for event, check in checks.items() if check.passed}
    open_failures = [
        failure
        for failure in checks.keys() - passes.keys()
        if not any(p.chain == failure.chain and p.knew_of(failure, after) for p, after in passes.items())
    ]
    return any(
        (anywhere or event.chain == own_chain)
        and all(event.knew_of(failure, after) for failure in open_failures)
        for event, after in passes.items()
    )


def _check_same_board(workspace: Workspace, rig: Rig) -> None:
    """Another duty or pin changes what a command does, and so the rates that travel limits rest on."""
    checks = _sign_checks(workspace, rig)
    own_chain = workspace.ledger.chain
    boards = [check.board for event, check in checks.items() if check.passed and event.chain == own_chain]
    if rig.declared_board and boards[-1:] != [rig.declared_board]:
        raise Refusal(
            f"the board of rig {rig.name} has been flashed with another configuration since it was "
            f"calibrated. Run `endorsi rig calibrate --rig {rig.name}`."
        )


def check_fit_to_run(
    workspace: Workspace, candidate: Candidate, rig: Rig, overridden: bool, anywhere: bool = False
) -> None:
    if not (rig.is_twin and anywhere):  # The twin's scope comes with the scene, which is chosen later.
        candidate.manifest.robot_on(rig.robot)
    if not rig.is_physical:
        return
    if not signs_checked(workspace, rig, anywhere):
        raise Refusal(
            f"the motor signs of rig {rig.name} have not passed a check as it is now wired"
            f"{'' if anywhere else ', in this copy of the workspace'}. "
            f"Run `endorsi rig calibrate --rig {rig.name}`."
        )
    _check_same_board(workspace, rig)
    preflight = latest_preflight(workspace, candidate, rig.robot)
    if overridden or (preflight and preflight.passed):
        return
    if preflight:
        raise Refusal(
            f"candidate {candidate.name} has no passed pre-flight check ({describe_preflight(preflight)}). "
            "No later pass erases a hazard: make a new candidate, or authorise it with --override REASON."
        )
    raise Refusal(
        f"candidate {candidate.name} has no passed pre-flight check (not run for the rates and limits of rig "
        f"{rig.name}). Run `endorsi candidate check {candidate.name} --rig {rig.name}`."
    )


def authorise(
    workspace: Workspace,
    candidate: Candidate,
    rig: Rig,
    trials: int,
    who: str,
    override: str | None = None,
    seen: tuple[tuple[str, ...], tuple[str, ...]] | None = None,
) -> Event:
    """Allow `trials` attempts. `seen` is the candidate's `objections` when the giver was asked."""
    if trials < 1 or not who.strip():
        raise Refusal("an authorisation needs an operator's name and at least one trial.")
    override = (override or "").strip() or None
    with workspace.ledger.transaction():
        known = objections(workspace, candidate.digest)
        if seen not in (None, known):
            raise Refusal(
                f"{candidate.name} has just been withdrawn, or has failed a check. Look at it again."
            )
        check_fit_to_run(workspace, candidate, rig, override is not None, anywhere=True)
        entry = Authorisation(rig.name, rig.digest, trials, override, *known)
        return workspace.ledger.append("authorisation", candidate.digest, entry, who)


def _needs_no_new_check(workspace: Workspace, permit: Event, robot: Robot) -> bool:
    """Whether an authorisation holds without a passed pre-flight check for `robot`.

    An override answers the hazards that its giver was shown, and no others. An authorisation of format 1 may
    also rest on a pass of format 1, on a robot like the one it checked.
    """
    entry, checks = permit.read(Authorisation), _checks(workspace, permit.subject)
    failures = [event for event, check in checks.items() if check.hazards]
    if entry.override:
        return all(permit.knew_of(failure, entry.hazards) for failure in failures)
    is_of_format_1 = entry.hazards is None and any(check.robot is None for check in checks.values())
    if failures or not is_of_format_1:
        return False
    ratios = robot.rates / twin_rig().robot.rates
    return bool(max(*ratios, *1 / ratios) <= FORMAT_1_RATE_FACTOR)


def withdraw(
    workspace: Workspace, digest: str, rig_name: str | None, reason: str, who: str | None = None
) -> int:
    """Take back a candidate's unused attempts, on one rig or on all, and return how many."""
    if not 0 < len(reason.strip()) <= MAX_NOTE_CHARACTERS:
        raise Refusal(f"a withdrawal needs a reason, of at most {MAX_NOTE_CHARACTERS} characters.")
    with workspace.ledger.transaction():
        attempts = [
            (event.read(Authorisation).rig, left) for event, left in _attempts(workspace, digest).items()
        ]
        known = sorted({*rig_names(workspace), *(rig for rig, _ in attempts)})
        if rig_name not in (None, *known):
            raise Refusal(f"there is no rig {rig_name}. Use one of {', '.join(known)}, or leave --rig out.")
        unused = sum(left for rig, left in attempts if rig_name in (None, rig))
        workspace.ledger.append("withdrawal", digest, Withdrawal(rig_name, unused, reason.strip()), who)
    return unused


def _withdrawal_of(permit: Event, withdrawals: list[Event]) -> Event | None:
    entry = permit.read(Authorisation)
    unknown = (event for event in withdrawals if event.hash not in entry.after)
    return next((event for event in unknown if event.read(Withdrawal).rig in (None, entry.rig)), None)


def _attempts(workspace: Workspace, digest: str) -> dict[Event, int]:
    """Each authorisation of a candidate, oldest first, with the attempts that it has left."""
    used = workspace.ledger.counts("arming", "authorisation")
    withdrawals = workspace.ledger.events("withdrawal", subject=digest)
    attempts = {}
    for event in workspace.ledger.events("authorisation", subject=digest):
        allowed = 0 if _withdrawal_of(event, withdrawals) else event.read(Authorisation).trials
        attempts[event] = max(allowed - used[event.hash], 0)
    return attempts


def _remaining(workspace: Workspace, candidate: Candidate, rig: Rig) -> dict[Event, int]:
    attempts = _attempts(workspace, candidate.digest)
    return {
        event: left for event, left in attempts.items() if event.read(Authorisation).rig_digest == rig.digest
    }


def attempts_left(workspace: Workspace, candidate: Candidate, rig: Rig) -> int:
    return sum(_remaining(workspace, candidate, rig).values())


def next_authorisation(workspace: Workspace, candidate: Candidate, rig: Rig) -> Event:
    """The authorisation that the next attempt would use, or the reason why there may be no attempt."""
    remaining = _remaining(workspace, candidate, rig)
    unused = [event for event, left in remaining.items() if left > 0]
    if unused:
        cleared = next((event for event in unused if _needs_no_new_check(workspace, event, rig.robot)), None)
        check_fit_to_run(workspace, candidate, rig, cleared is not None)
        return cleared or unused[0]
    earlier = workspace.ledger.events("authorisation", subject=candidate.digest)
    withdrawals = workspace.ledger.events("withdrawal", subject=candidate.digest)
    if remaining and (withdrawal := _withdrawal_of(list(remaining)[-1], withdrawals)):
        cause = f"had its attempts withdrawn by {withdrawal.who} ({withdrawal.read(Withdrawal).reason})"
    elif remaining:
        cause = f"has used all its authorised attempts on rig {rig.name}"
    elif any(event.read(Authorisation).rig == rig.name for event in earlier):
        cause = f"is not authorised for rig {rig.name} as it is now: the rig file has changed"
    else:
        cause = f"is not authorised for rig {rig.name}"
    raise Refusal(
        f"candidate {candidate.name} {cause}. "
        f"Run `endorsi authorise {candidate.name} --rig {rig.name} --trials K --operator NAME`."
    )
