"""Which candidate a round starts from, unless a person or the agent names one."""

from collections.abc import Callable, Collection

from endorsi.evidence.candidates import Candidate, list_candidates, load_candidate
from endorsi.evidence.outcomes import count_outcomes
from endorsi.evidence.selection import select_trials
from endorsi.evidence.trials import TrialEntry, weightiest_kind
from endorsi.evidence.workspace import Workspace
from endorsi.robot.robot import Robot


def best_candidate(
    workspace: Workspace,
    robot: Robot | None = None,
    relevant: Callable[[TrialEntry], bool] | None = None,
    among: Collection[str | None] | None = None,
) -> Candidate | None:
    """The one whose success rate has the highest lower bound, so that one lucky trial does not win.

    It is judged on the `relevant` trials if there are any, and of those on the weightiest kind. A tie goes
    to the newest. `robot` and `among`, which holds digests, narrow the choice.
    """
    digests = [
        candidate.digest
        for candidate in reversed(list_candidates(workspace))
        if (robot is None or set(candidate.manifest.roles) == set(robot.roles))
        and (among is None or candidate.digest in among)
    ]
    trials = [trial for trial in select_trials(workspace, counting=True) if trial.arming.digest in digests]
    trials = list(filter(relevant, trials)) or trials
    kind = weightiest_kind(trials)

    def lower_bound(digest: str) -> float:
        own = (trial for trial in trials if (trial.arming.digest, trial.arming.kind) == (digest, kind))
        return count_outcomes(trial.result for trial in own).ci_low

    return load_candidate(workspace, max(digests, key=lower_bound)) if digests else None
