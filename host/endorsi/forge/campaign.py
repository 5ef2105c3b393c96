"""Rounds from start to end. On a simulated rig they follow one another; on any other a person comes next."""

import secrets
from dataclasses import dataclass

import msgspec

from endorsi.errors import Refusal
from endorsi.evidence.candidates import Candidate, load_candidate
from endorsi.evidence.files import digest_file
from endorsi.evidence.recordings import seal_interrupted
from endorsi.evidence.round_files import TRANSCRIPT, round_folder
from endorsi.evidence.rounds import Closing, Opening, Round, list_rounds, record
from endorsi.evidence.selection import select_trials
from endorsi.evidence.workspace import Workspace
from endorsi.forge.agent import converse
from endorsi.forge.budget import Meter
from endorsi.forge.descriptions import describe_comparison
from endorsi.forge.endpoint import Endpoint
from endorsi.forge.parents import best_candidate
from endorsi.forge.testbed import Testbed, open_testbed
from endorsi.forge.tools.round import RoundTools, find_round
from endorsi.forge.transcript import Transcript
from endorsi.robot.rig_tables import Limits
from endorsi.sandbox.allowance import Allowance, Budget
from endorsi.sandbox.output import printable, say
from endorsi.sandbox.sandbox import Sandbox, exclusive, open_sandbox

MAX_GOAL_CHARACTERS = 8000


@dataclass(frozen=True)
class Campaign:
    workspace: Workspace
    endpoint: Endpoint
    budget: Budget
    allowance: Allowance

    def start(self, goal: str, parent: str | None, testbed: Testbed, trials: int, rounds: int) -> list[Round]:
        """The rounds that were run. The goal of an unfinished round resumes that round."""
        goal = self.endpoint.redact(printable(goal).strip())
        if not 0 < len(goal) <= MAX_GOAL_CHARACTERS:
            raise Refusal(f"a goal is a text of up to {MAX_GOAL_CHARACTERS} characters.")
        testbed.check_simulator()
        if not testbed.simulator:
            trials = 0
        if rounds > 1 and not trials:
            say("Each candidate waits for its trials, which a person must authorise, so one round is run.")
        start = load_candidate(self.workspace, parent) if parent else self._best(testbed)
        if start:
            start.manifest.robot_on(testbed.rig.robot)
        opening = Opening(
            goal=goal,
            model=self.endpoint.model,
            parent=start.digest if start else None,
            rig=testbed.rig.name,
            scene=testbed.scene,
            settings=testbed.settings,
            twin_scene=testbed.twin_scene,
            trials=trials,
            rounds_left=rounds - 1 if trials else 0,
        )
        with exclusive(self.workspace):
            earlier = unfinished(self.workspace)
            if earlier is None:
                return self._run(opening, None)
            if (earlier.opening.goal, earlier.opening.rig) != (goal, opening.rig):
                raise Refusal(
                    f"{earlier.id} is unfinished, with another goal or rig. Go on with it by "
                    "`endorsi forge --resume`, or close it by `endorsi forge --abandon`."
                )
            return self._resume(earlier)

    def resume(self) -> list[Round]:
        with exclusive(self.workspace):
            return self._resume(_require_unfinished(self.workspace))

    def _resume(self, earlier: Round) -> list[Round]:
        say(f"Resuming {earlier.id} with the parent, rig, scene, trials and rounds that it began with.")
        return self._run(earlier.opening, earlier.id)

    def _best(self, testbed: Testbed, among: set[str | None] | None = None) -> Candidate | None:
        return best_candidate(self.workspace, testbed.rig.robot, testbed.holds, among)

    def _run(self, opening: Opening, round_id: str | None) -> list[Round]:
        testbed = open_testbed(
            self.workspace, opening.rig, opening.scene, opening.settings, opening.twin_scene
        )
        ran: list[str] = []
        while True:
            digest = find_round(self.workspace, round_id).parent if round_id else opening.parent
            parent = load_candidate(self.workspace, digest) if digest else None
            with open_sandbox(self.workspace, parent, self.allowance, robot=testbed.rig.robot) as sandbox:
                if not ran:
                    say(self.endpoint.notice())
                round_id = round_id or _open(self.workspace, opening)
                ran.append(round_id)
                reason = self._work(sandbox, testbed, round_id)
            # As one step, so that a kill always leaves a round to resume.
            with self.workspace.ledger.transaction():
                _close(self.workspace, round_id, reason)
                finished = find_round(self.workspace, round_id)
                if not (finished.submission and opening.rounds_left):
                    return [find_round(self.workspace, each) for each in ran]
                best = self._best(testbed, {opening.parent, finished.parent, finished.submission.digest})
                opening = msgspec.structs.replace(
                    opening, parent=best.digest if best else None, rounds_left=opening.rounds_left - 1
                )
                round_id = _open(self.workspace, opening)

    def _work(self, sandbox: Sandbox, testbed: Testbed, round_id: str) -> str:
        """Bring the round to its end, and say how it ended."""
        folder = round_folder(self.workspace, round_id)
        opening = find_round(self.workspace, round_id).opening
        first_parent = load_candidate(self.workspace, opening.parent) if opening.parent else None
        tools = RoundTools(
            sandbox,
            testbed,
            round_id,
            limits=first_parent.manifest.limits if first_parent else Limits(),
            transcript=Transcript(folder / TRANSCRIPT, self.endpoint.redact),
            meter=Meter(folder / "spent.json", self.budget, sandbox.supervisor.clock_s),
            model=self.endpoint.model,
        )
        say(f"\n{round_id}, from {sandbox.parent.name if sandbox.parent else 'no candidate'}")
        if not tools.concluded:
            converse(tools, self.endpoint)
        submission = tools.round.submission
        if submission is None:
            return f"the agent gave up. {tools.gave_up}"
        if not opening.trials:
            return f"{submission.name} waits for a person to authorise its trials."
        child = load_candidate(self.workspace, submission.digest)
        seal_interrupted(self.workspace)
        made = select_trials(self.workspace, candidate=child.digest, counting=True)
        if (wanted := opening.trials - sum(map(testbed.holds, made))) > 0:
            testbed.record_trials(sandbox, child, wanted)
        trials = list(filter(testbed.holds, select_trials(self.workspace, counting=True)))
        comparison = describe_comparison(child, trials)
        say(comparison)
        return comparison


def unfinished(workspace: Workspace) -> Round | None:
    """A round that came in a bundle has no folder here, and is another machine's to finish."""
    open_rounds = (each for each in list_rounds(workspace) if each.closing is None)
    return next((each for each in open_rounds if round_folder(workspace, each.id).is_dir()), None)


def abandon(workspace: Workspace) -> list[Round]:
    with exclusive(workspace):
        round_id = _require_unfinished(workspace).id
        _close(workspace, round_id, "a person closed it.")
        return [find_round(workspace, round_id)]


def _require_unfinished(workspace: Workspace) -> Round:
    if found := unfinished(workspace):
        return found
    raise Refusal('no round is unfinished. Start one with `endorsi forge "GOAL"`.')


def _open(workspace: Workspace, opening: Opening) -> str:
    # The random part keeps rounds apart when two machines' ledgers are merged.
    round_id = f"round-{len(list_rounds(workspace)) + 1}-{secrets.token_hex(2)}"
    round_folder(workspace, round_id).mkdir(parents=True)
    record(workspace, round_id, opening)
    return round_id


def _close(workspace: Workspace, round_id: str, reason: str) -> None:
    transcript = round_folder(workspace, round_id) / TRANSCRIPT
    record(
        workspace,
        round_id,
        Closing(reason=reason, transcript=digest_file(transcript) if transcript.exists() else None),
    )
