"""What each `stats` command finds in a lab's file or in a workspace, cohort by cohort."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from endorsi.analysis import lab_files, motion, ratings, reliability, summaries
from endorsi.analysis.cohorts import Record, TrialCohort
from endorsi.analysis.outcomes import Cohort
from endorsi.analysis.proportions import format_interval
from endorsi.analysis.samples import paired_bootstrap, spread
from endorsi.analysis.tables import Table
from endorsi.errors import Refusal
from endorsi.evidence.lunges import forward_rises

Source = Path | Record


@dataclass(frozen=True)
class Finding:
    cohort: str  # empty for a file that has no `cohort` column
    values: dict[str, object]  # the keys of its JSON
    tables: list[Table]
    asked_for: bool = True  # if not, it is in the JSON and the export, and is not printed


def _recorded(record: Record) -> list[TrialCohort]:
    if not record.cohorts:
        raise Refusal(
            " ".join(["the workspace has no trials to count. Name a FILE, or run trials.", *record.notes])
        )
    return record.cohorts


def _cohorts(source: Source) -> Sequence[Cohort]:
    return lab_files.read_outcomes(source) if isinstance(source, Path) else _recorded(source)


def _no_arm(wanted: str, cohorts: Sequence[Cohort]) -> Refusal:
    arms = dict.fromkeys(arm for cohort in cohorts for arm in cohort.arms)
    return Refusal(f"no cohort has {wanted}. The arms are: {', '.join(list(arms)[:50])}.")


def outcomes(source: Source, versus: str | None) -> list[Finding]:
    cohorts, findings = _cohorts(source), []
    references = [cohort.find_arm(versus) if versus else None for cohort in cohorts]
    if versus and not any(references):
        raise _no_arm(f"an arm {versus}", cohorts)
    for cohort, reference in zip(cohorts, references, strict=True):
        comparisons = cohort.compare_with(reference) if reference else []
        values = {"versus": reference, "arms": cohort.results(comparisons)}
        tables = summaries.outcome_tables(cohort, comparisons)
        if isinstance(cohort, TrialCohort) and (assistance := motion.assistance_table(cohort)).rows:
            tables.append(assistance)
        findings.append(Finding(cohort.name, dict(values), tables, asked_for=bool(reference or not versus)))
    return findings


def sequential(source: Source, first: str, second: str) -> list[Finding]:
    cohorts, findings = _cohorts(source), []
    for cohort in cohorts:
        a = cohort.find_arm(first)
        b = a and cohort.find_arm(second)
        if a and b and a != b:
            result = cohort.compare_anytime(a, b)
            values = {**asdict(result), "a": a, "b": b, "better": {"a": a, "b": b, None: None}[result.better]}
            findings.append(Finding(cohort.name, values, [summaries.anytime_table({(a, b): result})]))
    if not findings:
        raise _no_arm(f"two arms {first} and {second}", cohorts)
    return findings


def agreement(source: Source, raters: Sequence[str], categories: bool) -> list[Finding]:
    if isinstance(source, Path):
        labels, binary = lab_files.read_labels(source, raters, categories)
    else:
        given, binary = _ratings(source, raters), True
        rated = {cohort.name: ratings.outcome_columns(given, cohort.trials) for cohort in _recorded(source)}
        labels = {name: columns for name, columns in rated.items() if columns}
        if not labels:
            raise Refusal("no trial has a video rating. Name a FILE, or run `endorsi review`.")
    reference = None if isinstance(source, Path) else ratings.LIVE
    results = {name: reliability.agreement(columns, reference) for name, columns in labels.items()}
    return [
        Finding(name, asdict(result) | {"e_counts_as_f": binary}, [summaries.agreement_table(result, binary)])
        for name, result in results.items()
    ]


def icc(source: Source, raters: Sequence[str], seed: int) -> list[Finding]:
    if isinstance(source, Path):
        scores = lab_files.read_scores(source, raters)
    else:
        given = _ratings(source, raters)
        timed = {cohort.name: ratings.time_columns(given, cohort.trials) for cohort in _recorded(source)}
        scores = {name: columns for name, columns in timed.items() if len(columns) > 1}
        if not scores:
            raise Refusal("no cohort has videos timed by two raters. Name a FILE, or run `endorsi review`.")
    results = {name: reliability.icc(columns, seed) for name, columns in scores.items()}
    of_videos = not isinstance(source, Path)
    return [
        Finding(name, asdict(result), [summaries.icc_table(result, of_videos)])
        for name, result in results.items()
    ]


def _ratings(record: Record, raters: Sequence[str]) -> ratings.RatingsByRater:
    given = ratings.ratings_in(record.events)
    spellings = {ratings.rater_key(name): name for name in given}
    raters = [spellings.get(ratings.rater_key(name), name) for name in raters]
    if unknown := [rater for rater in raters if rater not in given]:
        raise Refusal(f"{unknown[0]} has rated nothing. The raters are: {', '.join(given) or 'none'}.")
    return {rater: given[rater] for rater in raters or given}


def times(source: Source, column: str) -> list[Finding]:
    findings = []
    if isinstance(source, Path):
        for name, arms in lab_files.read_values(source, column).items():
            spreads = {arm: result for arm, values in arms.items() if (result := spread(values))}
            table = summaries.spread_table("times", f"The column {column}, by arm.", spreads)
            findings.append(Finding(name, {"arms": spreads}, [table]))
        return findings
    given = ratings.ratings_in(source.events)
    for cohort in _recorded(source):
        recorded = motion.durations(source.workspace, cohort)
        rated = ratings.navigation_times(given, cohort, cohort.trials)
        tables = [summaries.duration_table(recorded), summaries.navigation_table(rated)]
        values = {"duration_s": recorded, "navigation_s": rated}
        findings.append(Finding(cohort.name, dict(values), [table for table in tables if table.rows]))
    return findings


def lunges(source: Source) -> list[Finding]:
    if isinstance(source, Path):
        cohorts = {
            name: {
                arm: motion.count_lunges((times_s, forward_rises(m1)) for times_s, m1 in traces)
                for arm, traces in arms.items()
            }
            for name, arms in lab_files.read_traces(source).items()
        }
    else:
        cohorts = {each.name: motion.recorded_lunges(source.workspace, each) for each in _recorded(source)}
    of_file = isinstance(source, Path)
    return [
        Finding(name, {"arms": arms}, [motion.lunge_table(arms, of_file)]) for name, arms in cohorts.items()
    ]


def paired(path: Path, a: str, b: str, seed: int) -> list[Finding]:
    findings = []
    for name, scores in lab_files.read_paired(path, a, b).items():
        result = paired_bootstrap(*scores, seed)
        row = [
            f"{a} minus {b}",
            result.episodes,
            format_interval(result.difference, (result.ci_low, result.ci_high), 4),
        ]
        caption = "Paired bootstrap over episodes, each weighing the same."
        table = Table("paired", caption, ["Comparison", "Episodes", "Mean difference (95% CI)"], [row])
        findings.append(Finding(name, asdict(result), [table]))
    return findings
