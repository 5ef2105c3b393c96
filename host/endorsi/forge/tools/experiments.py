"""The agent's tools for finding out before it submits. The model reads the docstrings."""

import shutil
import zlib
from typing import Annotated

from pydantic import Field

from endorsi.evidence.authorisations import objections
from endorsi.evidence.candidates import load_candidate
from endorsi.evidence.files import read_json
from endorsi.evidence.rounds import TrialRequest
from endorsi.evidence.trials import TrialEntry
from endorsi.forge.checks import Try, describe_check, send
from endorsi.forge.descriptions import as_json, describe_outcomes, describe_record, describe_trials
from endorsi.forge.submission import Build
from endorsi.forge.tools.arguments import Statement, Word
from endorsi.forge.tools.round import RoundTools
from endorsi.sandbox.layout import INDEX, RECIPE, TRIES
from endorsi.sandbox.output import clip

Count = Annotated[int, Field(ge=1, le=1000)]
PRINTED_CHARACTERS = 2000


class ExperimentTools:
    def __init__(self, tools: RoundTools) -> None:
        self._tools, self._sandbox = tools, tools.sandbox
        self._meter, self._testbed = tools.meter, tools.testbed

    def try_(self, trials: Count = 10, candidate: Word | None = None) -> str:
        """Run what recipe.py makes in closed loop on the twin. Nothing is frozen, and it is no evidence.

        Every try of a round meets the same trials in the same order, so tries can be compared.

        Args:
            trials: How many, out of the round's budget.
            candidate: The name of a frozen candidate to run instead, such as your parent.
        """
        self._meter.require_trials("try_trials", trials)
        if candidate:
            policy, printed = load_candidate(self._sandbox.workspace, candidate), ""
        else:
            build = self._tools.build()
            policy, printed = build.staged, _printed(build)
        number = self._meter.spent.tries + 1
        folder = self._sandbox.tries / str(number)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        work = Try(
            folder=str(policy.folder),
            scene=self._testbed.twin_scene,
            settings=self._testbed.twin_settings,
            rig=self._testbed.rig,
            seed=zlib.crc32(self._tools.round.id.encode()),
            trials=trials,
            output=str(folder),
        )
        send(self._sandbox, work)
        self._meter.spent.tries = number
        self._meter.charge_trials("try_trials", trials)
        made = read_json(folder / INDEX, list[TrialEntry])
        lines = [
            f"{printed}Try {number}: {describe_outcomes(made)}.",
            f"In order: {' '.join(str(trial.result) for trial in made)}",
            *describe_trials(made, folder),
            f"The recordings are in {TRIES}/{number}/, for `look` and `api.tried({number})`. "
            f"{self._meter.trials_left('try_trials')} trials are left to try.",
        ]
        return "\n".join(lines)

    def check(self) -> str:
        """Validate, score and pre-flight what recipe.py makes, as `submit` would, without freezing it."""
        build = self._tools.build()
        findings = self._tools.builder.examine(build)
        objection = self._tools.objection(findings)
        lines = [
            f"{_printed(build)}Pre-flight: {describe_check(findings.preflight)}.",
            f"Figures: {as_json(findings.preflight.figures)}",
            *(f"Validation MAE on {name}: {mae:.3g}." for name, mae in findings.mae.items()),
            f"`submit` would reject it: {objection}" if objection else "`submit` would freeze it.",
        ]
        return "\n".join(lines)

    def more_trials(self, candidate: Word, trials: Count, reason: Statement) -> str:
        """Ask for more recorded trials of a frozen candidate on the round's rig, as evidence.

        On a simulated rig they are run now, out of the round's budget. On any other, a person is asked.

        Args:
            candidate: Its name.
            trials: How many.
            reason: What they would settle.
        """
        sandbox, testbed = self._sandbox, self._testbed
        chosen = load_candidate(sandbox.workspace, candidate)
        chosen.manifest.robot_on(testbed.rig.robot)
        withdrawals, _ = objections(sandbox.workspace, chosen.digest)
        granted = bool(testbed.simulator and self._tools.round.opening.trials) and not withdrawals
        request = TrialRequest(candidate=chosen.name, trials=trials, reason=reason, granted=granted)
        if not granted:
            return f"{self._tools.record(request)}\nThey cannot be run in this round."
        self._meter.require_trials("more_trials", trials)
        self._meter.charge_trials("more_trials", trials)
        self._tools.record(request)
        try:
            testbed.record_trials(sandbox, chosen, trials)
        finally:
            sandbox.show(sandbox.parent)
        own = [trial for trial in sandbox.index.recorded if trial.arming.digest == chosen.digest]
        lines = [
            f"{chosen.name}, in all: {describe_record(sandbox.index.trials, chosen.digest)}.",
            *describe_trials(own[-trials:], sandbox.evidence / "trials"),
            self._tools.standing(),
        ]
        return "\n".join(lines)


def _printed(build: Build) -> str:
    text = clip(build.printed.strip(), PRINTED_CHARACTERS)
    return f"{RECIPE} printed:\n{text}\n" if text else ""
