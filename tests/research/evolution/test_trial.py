import numpy as np

from endorsi.evidence.recordings import open_recording
from endorsi.research.evolution.trial import Trial
from tests.builders import add_candidate, add_trial
from tests.policy_builders import tiny_spec


def test_a_drives_chunk_holds_the_stop_where_the_person_let_go(workspace):
    recording = open_recording(workspace, add_trial(workspace, None, ticks=12, hands=12))
    recording.ticks["intervention"][4:9], recording.ticks["limited"][4:9] = False, 0
    [chunk] = Trial(recording, None).chunks(np.array([3]))
    assert chunk[:, 0].tolist() == [2, 2, 0, 0, 0, 0, 0, 2]


def test_a_trial_that_a_person_drove_throughout_gives_no_samples(workspace):
    trial_id = add_trial(workspace, add_candidate(workspace), ticks=12, hands=12)
    trial = Trial(open_recording(workspace, trial_id), None)
    assert trial.chunks(trial.steps).shape == (0, 8, 3)
    assert trial.frames(trial.steps, tiny_spec()).shape == (0, 2, 32, 32, 3)
