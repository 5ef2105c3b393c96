"""The numbers and enumerations of the C headers."""

from enum import IntEnum

from endorsi_core._native import lib

TICK_NS: int = lib.TICK_NS
SECOND_NS: int = lib.SECOND_NS
CHUNK_STEPS: int = lib.CHUNK_STEPS
FRAME_SIDE = 400  # pixels, of every frame that a pilot is shown
SLOTS: int = lib.SLOTS
SLOT_NAMES = ("insert", "bend_up", "bend_left", "roll")
WATCHDOG_NS: int = lib.WATCHDOG_NS
PLAN_GAP_NS: int = lib.PLAN_GAP_NS
BOARD_SILENCE_NS: int = lib.BOARD_SILENCE_NS
NO_FRAME: int = lib.NO_FRAME
BAUD: int = lib.PROTOCOL_BAUD
PROTOCOL_VERSION: int = lib.PROTOCOL_VERSION
# The board's steps in a motor unit, in an ampere or newton, and in a unit-second.
HUNDREDTHS: int = lib.HUNDREDTHS
THOUSANDTHS: int = lib.THOUSANDTHS
UNIT_SECOND: int = lib.UNIT_SECOND
STILL_UNITS = 0.5  # A learned stop is never exactly zero, so by default anything smaller is one.


class BoardState(IntEnum):
    DISARMED = lib.STATE_DISARMED
    ARMED = lib.STATE_ARMED
    FAULT = lib.STATE_FAULT


class Fault(IntEnum):
    NONE = lib.FAULT_NONE
    LINK_TIMEOUT = lib.FAULT_LINK_TIMEOUT
    STOP_BUTTON = lib.FAULT_STOP_BUTTON
    ESTOP = lib.FAULT_ESTOP
    WATCHDOG_RESET = lib.FAULT_WATCHDOG_RESET
    WRONG_DIGEST = lib.FAULT_WRONG_DIGEST
    SENSOR_LIMIT = lib.FAULT_SENSOR_LIMIT
    SENSOR_BROKEN = lib.FAULT_SENSOR_BROKEN
    MOTOR_STALLED = lib.FAULT_MOTOR_STALLED
    MOTOR_REVERSED = lib.FAULT_MOTOR_REVERSED
    MOTOR_RUNAWAY = lib.FAULT_MOTOR_RUNAWAY


class Lease(IntEnum):
    """What must keep showing that it is alive. CAMERA counts only while a person drives."""

    OPERATOR = lib.LEASE_OPERATOR
    RECORDER = lib.LEASE_RECORDER
    CAMERA = lib.LEASE_CAMERA


class Reason(IntEnum):
    """Why a tick did not follow a plan."""

    NONE = lib.REASON_NONE
    NOT_ARMED = lib.REASON_NOT_ARMED
    ARMING = lib.REASON_ARMING
    NO_PLAN = lib.REASON_NO_PLAN
    WATCHDOG = lib.REASON_WATCHDOG
    PLAN_RAN_OUT = lib.REASON_PLAN_RAN_OUT
    TRAVEL_LIMIT = lib.REASON_TRAVEL_LIMIT
    INTERVENTION = lib.REASON_INTERVENTION
    HANDS_OFF = lib.REASON_HANDS_OFF
    HANDS_LAPSED = lib.REASON_HANDS_LAPSED
    NO_PICTURE = lib.REASON_NO_PICTURE
    OPERATOR = lib.REASON_OPERATOR
    EMERGENCY = lib.REASON_EMERGENCY
    TIME_LIMIT = lib.REASON_TIME_LIMIT
    PLAN_GAP = lib.REASON_PLAN_GAP
    OPERATOR_LEASE = lib.REASON_OPERATOR_LEASE
    RECORDER_LEASE = lib.REASON_RECORDER_LEASE
    HOST_STALLED = lib.REASON_HOST_STALLED
    BOARD_SILENT = lib.REASON_BOARD_SILENT
    LINK_TIMEOUT = lib.REASON_LINK_TIMEOUT
    STOP_BUTTON = lib.REASON_STOP_BUTTON
    BOARD_REBOOT = lib.REASON_BOARD_REBOOT
    BOARD_FAULT = lib.REASON_BOARD_FAULT
    WRONG_BOARD = lib.REASON_WRONG_BOARD
    PORT_ERROR = lib.REASON_PORT_ERROR
    PLANNER_ERROR = lib.REASON_PLANNER_ERROR
    CAMERA_ERROR = lib.REASON_CAMERA_ERROR
    RECORDER_ERROR = lib.REASON_RECORDER_ERROR
    INTERRUPTED = lib.REASON_INTERRUPTED
    CLOSED = lib.REASON_CLOSED
    CAMERA_SILENT = lib.REASON_CAMERA_SILENT
    DRIVER_ERROR = lib.REASON_DRIVER_ERROR
    SENSOR_LIMIT = lib.REASON_SENSOR_LIMIT
    SENSOR_SILENT = lib.REASON_SENSOR_SILENT
    SENSOR_BROKEN = lib.REASON_SENSOR_BROKEN
    MOTION_NOT_SEEN = lib.REASON_MOTION_NOT_SEEN
    MOTOR_STALLED = lib.REASON_MOTOR_STALLED
    MOTOR_REVERSED = lib.REASON_MOTOR_REVERSED
    MOTOR_RUNAWAY = lib.REASON_MOTOR_RUNAWAY

    @property
    def disarms(self) -> bool:
        return self >= Reason.OPERATOR

    @property
    def is_fault(self) -> bool:
        """Whether something broke, as opposed to a person or the time limit ending the motion."""
        return self.disarms and self not in _INTENDED

    @property
    def sentence(self) -> str:
        """The cause and, where there is one, the remedy, for the operator."""
        return _SENTENCES[self]


_INTENDED = {Reason.OPERATOR, Reason.EMERGENCY, Reason.STOP_BUTTON, Reason.TIME_LIMIT}

_SENTENCES = {
    Reason.NONE: "Following the plan.",
    Reason.NOT_ARMED: "The motors are not armed.",
    Reason.ARMING: "Waiting for the board to arm.",
    Reason.NO_PLAN: "Holding still until the first plan arrives.",
    Reason.WATCHDOG: "Holding still: no new plan for 150 ms.",
    Reason.PLAN_RAN_OUT: "Holding still: the newest plan has run out, because its frame is 400 ms old.",
    Reason.TRAVEL_LIMIT: "An axis is at its travel limit and can only move back.",
    Reason.INTERVENTION: "A person is driving.",
    Reason.HANDS_OFF: "Holding still until a control is pressed.",
    Reason.HANDS_LAPSED: "Holding still: the controls went quiet while they were held. Press one again.",
    Reason.NO_PICTURE: "Holding still: no new picture for 150 ms.",
    Reason.OPERATOR: "The operator stopped the motors.",
    Reason.EMERGENCY: "The operator made an emergency stop.",
    Reason.TIME_LIMIT: "The trial reached its time limit.",
    Reason.PLAN_GAP: (
        "No usable plan for 500 ms: the camera has stalled or frozen, or the planner has hung or gives "
        "values that are not finite. Check the picture and run `endorsi doctor`."
    ),
    Reason.OPERATOR_LEASE: "The controls did not answer for 500 ms. Check the terminal or the page.",
    Reason.RECORDER_LEASE: "The recorder did not answer for 500 ms. Check the disk.",
    Reason.HOST_STALLED: "This computer froze for too long. Run `endorsi doctor` for advice.",
    Reason.BOARD_SILENT: "The board has gone silent. Check its cable and power.",
    Reason.LINK_TIMEOUT: "Commands are not reaching the board. Check its cable.",
    Reason.STOP_BUTTON: "The stop button is pressed or its wire is cut. Release it, then arm again.",
    Reason.BOARD_REBOOT: "The board restarted. Check its power supply and cable.",
    Reason.BOARD_FAULT: "The board holds a fault. Check the stop button and its wire, then arm again.",
    Reason.WRONG_BOARD: "This is not the board that was opened. Check its firmware, and start again.",
    Reason.PORT_ERROR: "The serial port failed or was unplugged. Reconnect it and start again.",
    Reason.PLANNER_ERROR: "The planner failed. Check the candidate.",
    Reason.CAMERA_ERROR: "The camera failed or was unplugged. Reconnect it and start again.",
    Reason.RECORDER_ERROR: "The trial could not be written. Check the free space on the disk.",
    Reason.INTERRUPTED: "The program was interrupted or lost its terminal.",
    Reason.CLOSED: "The link to the board was closed.",
    Reason.CAMERA_SILENT: "No new picture for 500 ms: the camera has stalled or frozen. Check its cable.",
    Reason.DRIVER_ERROR: "The robot's driver failed. Check the robot, and start again.",
    Reason.SENSOR_LIMIT: "A sensor passed its limit. Back the scope away by hand control before going on.",
    Reason.SENSOR_SILENT: "A sensor has gone silent. Check its cable.",
    Reason.SENSOR_BROKEN: "A sensor on the board reads as cut or shorted. Check its wires.",
    Reason.MOTION_NOT_SEEN: (
        "The scope was driven but the picture did not move: the camera is frozen or blind, or the tip is "
        "stuck. Check both."
    ),
    Reason.MOTOR_STALLED: "A motor was driven but did not turn. Check its load, its supply and its encoder.",
    Reason.MOTOR_REVERSED: "A motor turned the wrong way. Swap its encoder's two wires, or its own.",
    Reason.MOTOR_RUNAWAY: "A motor turned while it was not driven. Cut its supply, and check its driver.",
}
