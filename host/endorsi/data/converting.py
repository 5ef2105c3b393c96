"""Raw episodes as 20 Hz steps of framed pictures."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import closing

import numpy as np

from endorsi.data.framing import Framing
from endorsi.data.looks import Sight, Watch, attention
from endorsi.data.raw_episodes import RawEpisode, Steps, rate_hz, resample
from endorsi.errors import Refusal
from endorsi.evidence.datasets import Draft
from endorsi.evidence.video import Image
from endorsi.robot.robot import Robot
from endorsi.threads import Job, run_jobs

# Each different frame, with the steps that show it.
Frames = Generator[tuple[Image, range], None, None]


def framed(episode: RawEpisode, steps: Steps, framing: Framing) -> Frames:
    numbers, firsts, repeats = np.unique(steps.frames, return_index=True, return_counts=True)
    shape = None
    with closing(episode.pictures(numbers.tolist())) as pictures:
        for number, picture, first, count in zip(numbers, pictures, firsts, repeats, strict=True):
            try:
                shape = shape or picture.shape
                if picture.shape != shape:
                    raise Refusal(
                        f"frame {number + 1} is {picture.shape[1]} x {picture.shape[0]}, and those before it "
                        f"{shape[1]} x {shape[0]}. Take it out, or cut the episode there."
                    )
                frame = framing.apply(picture)
            except Refusal as error:
                raise Refusal(f"{episode.name}: {error}") from error
            yield frame, range(first, first + count)


def watch_all(
    episodes: Sequence[RawEpisode], framing: Framing, robot: Robot, draft: Draft | None
) -> list[Sight]:
    """Decode every episode, and write it into `draft` if there is one.

    All are resampled first, so that bad times are refused at once.
    """
    sights: dict[int, Sight] = {}
    widths = {name: own.values.shape[1] for episode in episodes for name, own in episode.extras.items()}

    def convert(order: int, steps: Steps, followed_frames: int) -> Job:
        episode = episodes[order]
        watch = Watch(episode.commands[steps.rows], robot, followed_frames)
        with closing(framed(episode, steps, framing)) as frames:
            watched = _watched(frames, watch)
            if draft:
                yield from _write(draft, order, episode, steps, widths, watched, watch)
            else:
                yield from (None for _ in watched)
        sights[order] = watch.sight()

    plans = zip(map(resample, episodes), attention(len(episodes)), strict=True)
    jobs = [convert(order, *plan) for order, plan in enumerate(plans)]
    run_jobs(jobs, "Converting" if draft else "Checking", "episode")
    return [sights[order] for order in range(len(episodes))]


def _watched(frames: Frames, watch: Watch) -> Frames:
    for frame, shown in frames:
        watch.see(shown.start, frame)
        yield frame, shown


def _write(
    draft: Draft,
    order: int,
    episode: RawEpisode,
    steps: Steps,
    widths: dict[str, int],
    frames: Iterable[tuple[Image, range]],
    watch: Watch,
) -> Job:
    captured_s = episode.frame_times_s if episode.captured_s is None else episode.captured_s
    times_s = np.round(captured_s[steps.frames] - captured_s[steps.frames[0]], 6)
    # Every episode of a dataset has the same columns.
    extras = {name: np.full((len(times_s), width), np.nan) for name, width in sorted(widths.items())}
    extras |= {name: steps.sample(channel) for name, channel in episode.extras.items()}
    with draft.episode(order, episode.name) as writer:
        for frame, shown in frames:
            for step in shown:
                own = {name: column[step] for name, column in extras.items()}
                writer.add(frame, times_s[step], episode.commands[steps.rows[step]], **own)
            yield
        writer.source_rate_hz = rate_hz(np.unique(captured_s))
        writer.outcome, writer.split = episode.outcome, episode.split
        writer.details = {
            **episode.details,
            "correspondence": steps.correspondence,
            "looks": watch.sight().looks,
        }
