import pytest

from endorsi.evidence.lunges import first_lunge_s


@pytest.mark.parametrize(
    ("m1", "time_s"),
    [([0, 1, 11, 30], 0.15), ([12, 12, 0, 0], 0.05), ([0, 9, 18, 27], None), ([0, -20, 0, 5], None)],
)
def test_a_lunge_is_a_forward_rise_of_10_in_one_tick(m1, time_s):
    assert first_lunge_s([0.05, 0.1, 0.15, 0.2], m1) == time_s
