"""The one query that selects trials for a reader."""

from collections import Counter
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from endorsi.errors import Refusal
from endorsi.evidence.authorisations import signs_ever_passed
from endorsi.evidence.candidates import Freeze, find_digest, lost_candidates, open_candidate
from endorsi.evidence.protocols import blinded_protocols
from endorsi.evidence.trials import TELEOP, Conditions, Kind, TrialEntry, find_trial, list_trials, trials_with
from endorsi.evidence.workspace import Workspace

BLINDED = "blinded"  # in place of the candidate's name


def select_trials(
    workspace: Workspace,
    *,
    candidate: str | None = None,
    lineage: str | None = None,
    scene: str | None = None,
    protocol: str | None = None,
    kind: Kind | None = None,
    rig: str | None = None,
    imported: bool | None = None,
    sealed: bool = False,
    counting: bool = False,
    blinded: bool = False,
    setup_checks: bool = False,
    among: Sequence[TrialEntry] | None = None,
) -> list[TrialEntry]:
    """The trials that meet every condition given, in the order of arming.

    `candidate` is a name, a digest or `teleop`. `lineage` takes the trials of a candidate and its ancestors,
    and the hand-driven ones that they learned from. `scene` is as for `in_scene`.

    `counting` adds the trials that nothing may learn from, yet which belong in every denominator: see
    `_unusable`. `blinded` adds blinded trials, without what would name their candidate. `setup_checks` adds
    those.
    """
    digest = find_digest(workspace, candidate) if candidate not in (None, TELEOP) else None
    if among is None:
        steered_by = ("digest", digest) if digest else ("candidate", TELEOP)
        among = trials_with(workspace, *steered_by) if candidate else list_trials(workspace)
    hidden = blinded_protocols(workspace)
    shown = (
        _masked(trial) if trial.arming.conditions.protocol in hidden else trial
        for trial in among
        if blinded or trial.arming.conditions.protocol not in hidden
    )
    digests, taught_by = _ancestry(workspace, lineage) if lineage else ((), ())

    def admits(trial: TrialEntry) -> bool:
        arming, conditions = trial.arming, trial.arming.conditions
        return (
            (candidate is None or (arming.digest == digest if digest else trial.by_hand))
            and (lineage is None or arming.digest in digests or (trial.by_hand and trial.id in taught_by))
            and protocol in (None, conditions.protocol)
            and kind in (None, arming.kind)
            and rig in (None, arming.rig)
            and imported in (None, bool(arming.imported))
            and (trial.seal is not None or not sealed)
            and (setup_checks or not conditions.setup_check)
            and (counting or not _unusable(workspace, trial))
        )

    return in_scene(list(filter(admits, shown)), scene)


def in_scene(trials: list[TrialEntry], scene: str | None) -> list[TrialEntry]:
    """The trials of a scene, in any specimen. If there are none, those that add settings to it."""
    if scene is None:
        return trials
    exact = [t for t in trials if scene in (t.arming.conditions.scene, t.arming.conditions.task)]
    return exact or [trial for trial in trials if _adds_settings(trial.arming.conditions, scene.split())]


def _adds_settings(conditions: Conditions, wanted: list[str]) -> bool:
    own = set(conditions.words)
    return bool(wanted) and own.issuperset(wanted) and all("=" in word for word in own.difference(wanted))


def select_trial(
    workspace: Workspace, trial_id: str, counting: bool = False, blinded: bool = False
) -> TrialEntry:
    """A trial that a person named, which may be a set-up check. It is withheld as by `select_trials`."""
    trial = find_trial(workspace, trial_id)
    shown = select_trials(workspace, among=[trial], counting=counting, blinded=blinded, setup_checks=True)
    if shown:
        return shown[0]
    cause = (not counting and _unusable(workspace, trial)) or _blinding(trial)
    raise Refusal(f"trial {trial_id} is withheld, since {cause}.")


def withheld_notes(workspace: Workspace) -> list[str]:
    """A sentence for each reason why trials are kept from learners, to explain a short or empty result."""
    hidden = blinded_protocols(workspace)
    causes = Counter(
        _blinding(trial) if trial.arming.conditions.protocol in hidden else _unusable(workspace, trial)
        for trial in list_trials(workspace)
    )
    return [f"Trials withheld since {cause}: {count}." for cause, count in causes.items() if cause]


def _blinding(trial: TrialEntry) -> str:
    name = trial.arming.conditions.protocol
    return f"protocol {name} is blinded (`endorsi protocol unblind {name}` ends that)"


def _unusable(workspace: Workspace, trial: TrialEntry) -> str:
    """Why nothing may learn from a trial, or else nothing."""
    if trial.lost:
        return "the recording is lost"
    # A person drives without a sign check, and makes up for a reversed motor with reversed commands.
    if trial.by_hand and trial.arming.kind == "physical" and not trial.arming.imported:
        from endorsi.evidence.recordings import open_recording  # only now, since it loads the video libraries

        rig = open_recording(workspace, trial.id).header.rig
        if not signs_ever_passed(workspace, rig):
            return f"the motor signs, as wired then, never passed `endorsi rig calibrate --rig {rig.name}`"
    return ""


def _masked(trial: TrialEntry) -> TrialEntry:
    if trial.by_hand:
        return trial
    # The seed follows from the slot, and whoever authorised may have done so for one candidate only.
    conditions = replace(trial.arming.conditions, condition=None, seed=0)
    arming = replace(trial.arming, candidate=BLINDED, digest=None, authorisation=None, conditions=conditions)
    return anonymous(replace(trial, arming=arming))


def anonymous(trial: TrialEntry) -> TrialEntry:
    """Without the names of whoever armed and labelled it."""
    return replace(trial, operator="", labels=[replace(given, who="") for given in trial.labels])


def _ancestry(workspace: Workspace, reference: str) -> tuple[Collection[str], Collection[str]]:
    """The digests of a candidate and its ancestors, and the ids of the trials that they learned from."""
    parents = {event.subject: event.read(Freeze).parent for event in workspace.ledger.events("freeze")}
    digests = []
    digest = find_digest(workspace, reference)
    while digest in parents:
        digests.append(digest)
        digest = parents.pop(digest) or ""
    ancestors = (workspace.candidates / digest for digest in set(digests) - lost_candidates(workspace))
    return digests, {trial for folder in ancestors for trial in open_candidate(folder).manifest.trials}
