"""The agent's tools for the record, which hold it to the order of a round. The model reads the docstrings."""

from typing import Annotated

from pydantic import Field

from endorsi.errors import Refusal
from endorsi.evidence import rounds
from endorsi.evidence.candidates import check_new_name, load_candidate
from endorsi.evidence.datasets import load_dataset
from endorsi.evidence.rounds import Decision, Hypothesis, Rejection, Round, Submission, TrialRequest, Verdict
from endorsi.evidence.workspace import Workspace
from endorsi.forge.budget import Meter
from endorsi.forge.checks import Findings, describe_check
from endorsi.forge.descriptions import describe_parent
from endorsi.forge.submission import Build, Builder
from endorsi.forge.testbed import Testbed
from endorsi.forge.tools.arguments import Statement, Word
from endorsi.forge.transcript import Transcript
from endorsi.robot.rig_tables import Limits
from endorsi.sandbox.collection import collect_source
from endorsi.sandbox.layout import KEPT_TRANSCRIPT
from endorsi.sandbox.output import clip, printable
from endorsi.sandbox.sandbox import Sandbox

Error = Annotated[float, Field(gt=0, allow_inf_nan=False)]


def find_round(workspace: Workspace, round_id: str) -> Round:
    return next(each for each in rounds.list_rounds(workspace) if each.id == round_id)


class RoundTools:
    """One round's state, and the tools that write its record.

    `limits` are those of the candidate that the round opened with, which no other parent can loosen.
    """

    def __init__(
        self,
        sandbox: Sandbox,
        testbed: Testbed,
        round_id: str,
        *,
        limits: Limits,
        transcript: Transcript,
        meter: Meter,
        model: str,
    ) -> None:
        self.sandbox, self.testbed, self.transcript, self.meter = sandbox, testbed, transcript, meter
        self.builder = Builder(sandbox, limits, testbed.twin_scene, testbed.rig)
        self._workspace, self._round_id, self._who = sandbox.workspace, round_id, f"forge:{model}"
        self.gave_up: str | None = None

    @property
    def round(self) -> Round:
        return find_round(self._workspace, self._round_id)

    @property
    def concluded(self) -> bool:
        return self.gave_up is not None or self.round.submission is not None

    def standing(self) -> str:
        """Where the round stands, for a model that has lost part of its history."""
        if hypothesis := self.round.hypothesis:
            parent = f" Your parent is {self.sandbox.parent.name}." if self.sandbox.parent else ""
            return f"Your hypothesis is on record: {rounds.describe_entry(hypothesis)}{parent}"
        duties = [f"`decide` on {round_id} ({tally})" for round_id, tally in self._awaiting().items()]
        return f"Before you can write outside work/: {', then '.join([*duties, '`hypothesise`'])}."

    def require_hypothesis(self) -> Hypothesis:
        if hypothesis := self.round.hypothesis:
            return hypothesis
        raise Refusal(f"the hypothesis comes before the experiment. {self.standing()}")

    def build(self) -> Build:
        """What the scratch folder's source makes."""
        self.require_hypothesis()
        source = collect_source(self.sandbox.scratch)
        return self.builder.build(source, self.meter.command_s(self.sandbox.limits.time_s))

    def objection(self, findings: Findings) -> str | None:
        """Why a submission with these findings is rejected."""
        for dataset, bound in self.require_hypothesis().max_mae.items():
            if dataset not in findings.mae:
                return f"the hypothesis bounds its error on {dataset}, whose axes or sensors it does not fit."
            if findings.mae[dataset] > bound:
                return (
                    f"its validation MAE on {dataset} is {findings.mae[dataset]:.3g} motor units, "
                    f"and the hypothesis allows {bound:g}."
                )
        # On a simulated rig a hazard harms nothing, and its trials are evidence too.
        if not (self.testbed.simulator or findings.preflight.passed):
            return f"it failed the pre-flight check: {'; '.join(findings.preflight.hazards)}"
        return None

    def decide(self, round_id: str, verdict: Verdict, reason: Statement) -> str:
        """Keep or reject an earlier round's hypothesis, on the evidence of its candidate's trials.

        Args:
            round_id: As the briefing gives it.
            verdict: A hypothesis that missed its own bound can only be rejected.
            reason: What in the trials supports the verdict.
        """
        awaiting = self._awaiting()
        if round_id not in awaiting:
            raise Refusal(f"the rounds whose trials await a verdict are: {', '.join(awaiting) or 'none'}.")
        tally = awaiting[round_id]
        hypothesis = find_round(self._workspace, round_id).hypothesis
        if verdict == "keep" and hypothesis and tally.success / len(tally.trials) < hypothesis.min_success:
            raise Refusal(
                f"the hypothesis promised at least {hypothesis.min_success:.0%}, and {tally}. "
                "It can only be rejected."
            )
        return self.record(Decision(verdict=verdict, reason=reason, evidence=tally), round_id)

    def hypothesise(
        self,
        claim: Statement,
        refuted_if: Statement,
        min_success: Annotated[float, Field(gt=0, le=1)],
        max_mae: dict[str, Error] | None = None,
        parent: Word | None = None,
    ) -> str:
        """Record this round's one hypothesis, which cannot be changed. Until then, only work/ is writable.

        Args:
            claim: What you will change, and why it should help.
            refuted_if: The observation that would show the claim to be wrong.
            min_success: The least share of successful trials, from 0 to 1, at which it can be kept.
            max_mae: By dataset name, the validation error (motor units) over which a submission is rejected.
            parent: The name of a candidate to start from, in place of the briefing's.
        """
        if self.round.hypothesis or self._awaiting():
            raise Refusal(f"this is not the time for a hypothesis. {self.standing()}")
        for name in max_mae or {}:
            if not len(load_dataset(self._workspace, name).split("validation")):
                raise Refusal(f"dataset {name} has no validation split to bound an error on.")
        chosen = load_candidate(self._workspace, parent) if parent else None
        if chosen:
            chosen.manifest.robot_on(self.testbed.rig.robot)
        hypothesis = Hypothesis(
            claim=claim,
            refuted_if=refuted_if,
            min_success=min_success,
            max_mae=max_mae or {},
            parent=chosen.digest if chosen else None,
        )
        recorded = self.record(hypothesis)
        if chosen is None:
            return recorded
        self.sandbox.show(chosen)
        return f"{recorded}\n\n{describe_parent(self.sandbox)}"

    def submit(self, name: str, summary: Statement) -> str:
        """Hand in what recipe.py makes. If it passes validation, it is frozen and the round ends.

        Args:
            name: For the new candidate, such as gen5.
            summary: What changed, for the person who decides whether it may run.
        """
        self.require_hypothesis()
        check_new_name(self._workspace, name)
        mae: dict[str, float] = {}
        try:
            build = self.build()
            findings = self.builder.examine(build)
            mae = findings.mae
            if objection := self.objection(findings):
                raise Refusal(objection)
            return self._accept(build, findings, name, summary)
        except Refusal as refusal:
            rejection = Rejection(name=name, reason=printable(clip(str(refusal), 2000)), mae=mae)
            raise Refusal(self.record(rejection)) from refusal

    def give_up(self, reason: Statement) -> str:
        """End the round without a candidate, when the evidence supports none.

        Args:
            reason: What you found, for the next round and for people.
        """
        if self._awaiting():
            raise Refusal(f"earlier hypotheses come first. {self.standing()}")
        self.gave_up = reason
        return "The round has ended."

    def _awaiting(self) -> dict[str, rounds.Tally]:
        return rounds.awaiting_decision(rounds.list_rounds(self._workspace), self.sandbox.index.trials)

    def _accept(self, build: Build, findings: Findings, name: str, summary: str) -> str:
        details, kept = {"round": self._round_id, "summary": summary}, {KEPT_TRANSCRIPT: self.transcript.path}
        with self._workspace.ledger.transaction():
            digest = self.builder.freeze(build, name, details, kept, self._who).digest
            checked = describe_check(findings.preflight)
            return self.record(
                Submission(name=name, digest=digest, summary=summary, mae=findings.mae, preflight=checked)
            )

    def record(self, entry: rounds.Entry, round_id: str | None = None) -> str:
        # Scores and rejections are the product's findings, so they do not go under the agent's name.
        who = self._who if isinstance(entry, Hypothesis | Decision | TrialRequest) else None
        rounds.record(self._workspace, round_id or self._round_id, entry, who)
        return rounds.describe_entry(entry)
