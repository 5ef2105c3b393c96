"""`trials import`: recordings made elsewhere, as sealed trials that used no authorisation."""

from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from endorsi.data.audit import limit_findings, picture_findings
from endorsi.data.converting import framed, watch_all
from endorsi.data.directions import check_directions, compare_axes
from endorsi.data.framing import Framing
from endorsi.data.notices import gather, some
from endorsi.data.outcomes import Verdict, read_verdicts
from endorsi.data.raw_episodes import RawEpisode, Steps, resample
from endorsi.data.sources import Source, read_source, stand_in_rig
from endorsi.errors import Refusal
from endorsi.evidence.candidates import load_candidate
from endorsi.evidence.episodes import HINT, INTERVENTION, POSITION, SENSOR_PREFIX, integrate
from endorsi.evidence.files import digest_bytes
from endorsi.evidence.imported import import_trial
from endorsi.evidence.recordings import TrialFiles
from endorsi.evidence.selection import select_trials
from endorsi.evidence.tables import STAGES, Rows, new_ticks
from endorsi.evidence.trials import TELEOP, Arming, Conditions, Kind, Label
from endorsi.evidence.video import RATE_HZ
from endorsi.evidence.workspace import Workspace
from endorsi.progress import progress
from endorsi.robot.rigs import Rig
from endorsi.robot.robot import Robot
from endorsi_core import BoardState, Reason

# What an export may say of its trials, and what they then are. Another workspace's twin is any simulator.
KINDS: dict[object, Kind] = {"twin": "simulator", "simulator": "simulator", "replay": "replay"}


@dataclass(frozen=True)
class Account:
    """What the lab says of the recordings as trials."""

    candidate: str = TELEOP  # who drove
    kind: Kind = "physical"
    scene: str | None = None
    verdict: Verdict = Verdict()  # noqa: RUF009 - for all, where the table says nothing
    table: Path | None = None  # a verdict for each
    who: str | None = None


class ImportedTrial(msgspec.Struct, frozen=True):
    id: str
    source: str
    outcome: str | None


class ImportedTrials(msgspec.Struct, frozen=True):
    trials: list[ImportedTrial]
    notices: list[str]
    findings: list[str]


def import_as_trials(workspace: Workspace, source: Source, account: Account) -> ImportedTrials:
    """Store the recordings that are not trials yet. All are read and checked before the first is stored."""
    candidate = None if account.candidate == TELEOP else load_candidate(workspace, account.candidate)
    recordings = read_source(workspace, source, [account.table.resolve()] if account.table else [])
    episodes, notices = recordings.episodes, recordings.notices
    rig = stand_in_rig(source, recordings)
    if candidate:
        candidate.manifest.robot_on(rig.robot)  # refuses a candidate that has other axes
    names = [episode.name for episode in episodes]
    stated = read_verdicts(account.table, names) if account.table else [Verdict()] * len(names)
    verdicts = [_verdict(*pair, account) for pair in zip(episodes, stated, strict=True)]
    _check_driver(episodes, account)
    sights = watch_all(episodes, recordings.framing, rig.robot, None)
    responses = compare_axes(sights, rig.robot)
    if source.turn_actions is not False:
        check_directions(responses)

    everything = select_trials(workspace, imported=True, counting=True, blinded=True, setup_checks=True)
    known = {trial.arming.imported.rpartition(" ")[2]: trial.id for trial in everything}
    stored, repeats, held_out = [], [], []
    for episode, verdict in progress(list(zip(episodes, verdicts, strict=True)), "Storing", unit="trial"):
        if episode.split == "test":
            held_out.append(episode.name)
            continue
        digest = _digest(episode)
        if digest in known:
            repeats.append(f"{episode.name} ({known[digest]})")
            continue
        arming = Arming(
            candidate=candidate.name if candidate else TELEOP,
            digest=candidate.digest if candidate else None,
            authorisation=None,
            rig=rig.name,
            kind=KINDS.get(episode.details.get("kind"), account.kind),
            conditions=Conditions(
                scene=account.scene,
                specimen=verdict.specimen or None,
                setup_check=bool(episode.details.get("setup_check")),
            ),
            imported=f"{episode.name} {digest}",
        )
        label = verdict.outcome and Label(outcome=verdict.outcome, cause=verdict.cause, note=verdict.note)
        with import_trial(workspace, arming, rig, label, account.who) as files:
            _fill(files, episode, recordings.framing, by_hand=candidate is None)
        known[digest] = files.id
        stored.append(ImportedTrial(files.id, episode.name, verdict.outcome))
    left_out = {
        "these are already trials, and keep their labels": repeats,
        "these are marked for the test, and were left out": held_out,
    }
    notices += [f"{text}: {some(cases)}" for text, cases in left_out.items() if cases]
    findings = [*picture_findings(names, sights, responses), *_command_findings(episodes, rig)]
    return ImportedTrials(stored, notices, findings)


def _command_findings(episodes: list[RawEpisode], rig: Rig) -> list[str]:
    """What `data audit` would say of the commands, since trials have no audit."""
    timing = gather([(episode.name, resample(episode).correspondence.findings) for episode in episodes])
    commands = np.concatenate([episode.commands for episode in episodes])
    return [*timing, *limit_findings(commands, rig.robot, rig.platform)]


def _verdict(episode: RawEpisode, stated: Verdict, account: Account) -> Verdict:
    """The table's, or else what the recording says of itself, or else the options'."""
    given = account.verdict
    specimen = stated.specimen or given.specimen
    if account.table:
        return replace(stated, specimen=specimen)
    if episode.outcome:
        return Verdict(episode.outcome, str(episode.details.get("cause", "")), specimen=specimen)
    if given.outcome is None:
        raise Refusal(
            f"{episode.name} does not say how it ended. Give --outcome for all, "
            "or --outcomes with a table that has the columns episode and outcome."
        )
    return given


def _check_driver(episodes: list[RawEpisode], account: Account) -> None:
    """Refuse to take a policy's commands for a person's, or the reverse, where an export says who drove."""
    for episode in episodes:
        driver = episode.details.get("candidate", account.candidate)
        if (driver == TELEOP) != (account.candidate == TELEOP):
            raise Refusal(f"{episode.name} was driven by {driver}. Say so with --candidate.")


def _digest(episode: RawEpisode) -> str:
    """A digest by which a recording is known again under another name or framing."""
    (first,) = episode.pictures([0])
    return digest_bytes(episode.commands.astype(np.float32).tobytes() + first.tobytes())[:16]


def _fill(files: TrialFiles, episode: RawEpisode, framing: Framing, by_hand: bool) -> None:
    steps = resample(episode)
    start_s = episode.frame_times_s[steps.frames[0]]
    with closing(framed(episode, steps, framing)) as frames:
        for frame, shown in frames:
            files.add_frame(frame, episode.frame_times_s[steps.frames[shown.start]] - start_s)
    files.add_ticks(_ticks(episode, steps, files.robot, by_hand))
    rows_s = episode.frame_times_s if episode.command_times_s is None else episode.command_times_s
    for sensor in files.robot.sensors:
        if channel := episode.extras.get(SENSOR_PREFIX + sensor.name):
            times_s = (rows_s if channel.times_s is None else channel.times_s) - start_s
            is_within = (times_s >= 0) & (times_s < len(steps.frames) / RATE_HZ)
            kept = is_within & np.isfinite(channel.values).all(axis=1)
            files.add_readings(sensor.name, times_s[kept], channel.values[kept])


def _ticks(episode: RawEpisode, steps: Steps, robot: Robot, by_hand: bool) -> Rows:
    """The trial's ticks. A log has one command, so it stands for each stage."""
    commands = episode.commands[steps.rows]
    ticks = new_ticks(robot, len(commands))
    ticks["time_s"] = np.arange(len(ticks)) / RATE_HZ
    ticks["frame"] = np.unique(steps.frames, return_inverse=True)[1]
    ticks["board_state"] = BoardState.ARMED
    for stage in STAGES:
        ticks[stage] = commands
    ticks[POSITION] = integrate(commands, robot)[:-1]
    ticks[INTERVENTION] = by_hand & commands.any(axis=1)
    for name in (POSITION, HINT, INTERVENTION):
        if name in episode.extras and not (by_hand and name == INTERVENTION):
            values = steps.sample(episode.extras[name]).reshape(ticks[name].shape)
            ticks[name] = np.where(np.isfinite(values), values, ticks[name])
    otherwise = Reason.HANDS_OFF if by_hand else Reason.NONE
    ticks["reason"] = np.where(ticks[INTERVENTION], Reason.INTERVENTION.name.lower(), otherwise.name.lower())
    return ticks
