import numpy as np
import pytest
from msgspec.structs import replace

from endorsi.console.health import sensor_gauges
from endorsi.robot.rig_tables import SensorChannel
from endorsi.robot.rigs import twin_rig

RIG = replace(twin_rig(), sensors={"force": SensorChannel(unit="N", size=2, limit=5, min=-4)})


@pytest.mark.parametrize(
    ("reading", "level"), [([0, 4], "ok"), ([3, -4], "warn"), ([3, 4.1], "bad"), ([0, -4.1], "bad")]
)
def test_a_sensors_light_warns_near_its_limit_and_is_bad_past_any_bound(reading, level):
    assert sensor_gauges(RIG, {"force": np.array(reading)})["force"].level == level


def test_a_sensor_without_a_reading_is_shown_as_silent():
    assert sensor_gauges(RIG, {})["force"].text == "silent"
