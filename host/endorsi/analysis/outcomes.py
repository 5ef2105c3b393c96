"""A cohort's outcomes, from a workspace or a file: each arm's tally, and comparisons between arms."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property

from endorsi.analysis.proportions import Stratum, fisher
from endorsi.analysis.sequential import Sequential, compare_anytime
from endorsi.analysis.specimens import Stratified, stratified
from endorsi.errors import Refusal
from endorsi.evidence.outcomes import Counts, Result, count_outcomes

NO_SPECIMEN = "not named"


@dataclass(frozen=True)
class Attempt:
    arm: str
    result: Result  # an assisted or unlabelled attempt counts, and is no success
    specimen: str | None = None
    cause: str = ""  # of a failure or an emergency stop, assisted or not
    corrected: bool = False


@dataclass(frozen=True)
class Comparison:
    a: str
    b: str
    fisher_p: float
    odds_ratio: float | None
    exploratory: bool  # Fisher's test pooled repeated attempts on specimens
    stratified: Stratified | None


@dataclass(frozen=True)
class ArmResult(Counts):
    """An arm's JSON. The comparison's fields are those of the reference arm against this one, or None."""

    corrected: int
    causes: dict[str, int]
    specimens: dict[str, Counts]
    fisher_p: float | None = None
    odds_ratio: float | None = None
    exploratory: bool | None = None
    stratified: Stratified | None = None


@dataclass(frozen=True)
class Cohort:
    """Attempts that may be compared. No figure ever mixes two cohorts."""

    name: str
    arms: list[str]  # in the order to show them
    attempts: list[Attempt]  # in the order they were made

    @cached_property
    def specimens(self) -> list[str]:
        """Empty if no attempt names one."""
        named = list(dict.fromkeys(attempt.specimen or NO_SPECIMEN for attempt in self.attempts))
        return [] if named == [NO_SPECIMEN] else named

    @cached_property
    def _by_arm(self) -> dict[str, list[Attempt]]:
        groups: dict[str, list[Attempt]] = {arm: [] for arm in self.arms}
        for attempt in self.attempts:
            groups[attempt.arm].append(attempt)
        return groups

    def outcomes(self, arm: str, specimen: str | None = None) -> list[Result]:
        return [a.result for a in self._by_arm[arm] if specimen in (None, a.specimen or NO_SPECIMEN)]

    def tally(self, arm: str, specimen: str | None = None) -> Counts:
        return count_outcomes(self.outcomes(arm, specimen))

    def corrected(self, arm: str) -> int:
        return sum(attempt.corrected for attempt in self._by_arm[arm])

    def causes(self, arm: str) -> dict[str, int]:
        """Why attempts failed, where their labels say, commonest first."""
        return dict(Counter(a.cause for a in self._by_arm[arm] if a.cause).most_common())

    def find_arm(self, name: str) -> str | None:
        """In any case; or by its candidate alone, if that has one condition."""
        wanted = name.strip().casefold()
        found = [arm for arm in self.arms if arm == name]
        found = found or [arm for arm in self.arms if arm.casefold() == wanted]
        found = found or [arm for arm in self.arms if arm.casefold().startswith(f"{wanted} (")]
        if len(found) > 1:
            raise Refusal(f"{name} names several arms. Use one of: {', '.join(found)}.")
        return found[0] if found else None

    def compare(self, a: str, b: str) -> Comparison:
        def counts(specimen: str | None) -> tuple[int, int, int, int]:
            first, second = self.tally(a, specimen), self.tally(b, specimen)
            return first.success, first.n, second.success, second.n

        pooled = fisher(*counts(None))
        within = stratified([Stratum(*counts(specimen)) for specimen in self.specimens])
        return Comparison(a, b, pooled.p, pooled.odds_ratio, bool(self.specimens), within)

    def compare_with(self, reference: str) -> list[Comparison]:
        return [self.compare(reference, arm) for arm in self.arms if arm != reference]

    def compare_anytime(self, a: str, b: str) -> Sequential:
        return compare_anytime(((x.arm, x.specimen, x.result == "S") for x in self.attempts), a, b)

    def results(self, comparisons: Sequence[Comparison]) -> dict[str, ArmResult]:
        """By arm, given what `compare_with` returned."""
        results = {
            arm: ArmResult(
                **asdict(self.tally(arm)),
                corrected=self.corrected(arm),
                causes=self.causes(arm),
                specimens={s: self.tally(arm, s) for s in self.specimens},
            )
            for arm in self.arms
        }
        for each in comparisons:
            results[each.b] = replace(
                results[each.b],
                fisher_p=each.fisher_p,
                odds_ratio=each.odds_ratio,
                exploratory=each.exploratory,
                stratified=each.stratified,
            )
        return results
