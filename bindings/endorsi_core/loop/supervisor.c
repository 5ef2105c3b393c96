#include "supervisor.h"

/* Why the board is not armed. `otherwise` is for faults that say nothing about this arming. */
static reason_t board_complaint(const status_t *status, reason_t otherwise)
{
    static const reason_t reasons[] = {
        [FAULT_LINK_TIMEOUT] = REASON_LINK_TIMEOUT,     [FAULT_STOP_BUTTON] = REASON_STOP_BUTTON,
        [FAULT_ESTOP] = REASON_BOARD_FAULT,             [FAULT_WRONG_DIGEST] = REASON_WRONG_BOARD,
        [FAULT_SENSOR_LIMIT] = REASON_SENSOR_LIMIT,     [FAULT_SENSOR_BROKEN] = REASON_SENSOR_BROKEN,
        [FAULT_MOTOR_STALLED] = REASON_MOTOR_STALLED,   [FAULT_MOTOR_REVERSED] = REASON_MOTOR_REVERSED,
        [FAULT_MOTOR_RUNAWAY] = REASON_MOTOR_RUNAWAY,
    };
    return reasons[status->fault] == REASON_NONE ? otherwise : reasons[status->fault];
}

static bool has_lapsed(const loop_t *loop, lease_t lease, int64_t now_ns)
{
    return age_ns(loop->renewed_ns[lease], now_ns) > LEASE_NS;
}

static reason_t check_handshake(const loop_t *loop, int64_t now_ns)
{
    const link_t *link = &loop->view.link;
    if (link->has_status && link->status.channel_count != loop->config.wiring.channel_count) {
        return REASON_WRONG_BOARD;
    }
    /* A refusal is final. Trying again could arm at the moment when someone lets go of the button. */
    if (link->arm_answered && !link->stopping && link->status.state != STATE_ARMED) {
        return board_complaint(&link->status, REASON_BOARD_FAULT);
    }
    if (age_ns(loop->armed_ns, now_ns) >= HANDSHAKE_NS) {
        return link_hears_board(link, now_ns) ? REASON_LINK_TIMEOUT : REASON_BOARD_SILENT;
    }
    return REASON_NONE;
}

static reason_t check_driving(const loop_t *loop, int64_t now_ns)
{
    if (age_ns(loop->ticked_ns, now_ns) > STALL_NS) {
        return REASON_HOST_STALLED;
    }
    if (!link_hears_board(&loop->view.link, now_ns)) {
        return REASON_BOARD_SILENT;
    }
    /* A person needs a live picture, and a policy shows that it has one by planning. */
    if (loop_awaits_plans(loop)) {
        if (age_ns(loop->planned_ns, now_ns) > PLAN_GAP_NS) {
            return REASON_PLAN_GAP;
        }
    } else if (has_lapsed(loop, LEASE_CAMERA, now_ns)) {
        return REASON_CAMERA_SILENT;
    }
    /* Only this loop disarms the board, so one that is found disarmed has restarted. */
    const status_t *status = &loop->view.link.status;
    return status->state == STATE_ARMED ? REASON_NONE : board_complaint(status, REASON_BOARD_REBOOT);
}

reason_t supervise(const loop_t *loop, int64_t now_ns)
{
    const reason_t reason = loop->view.driving ? check_driving(loop, now_ns) : check_handshake(loop, now_ns);
    /* A frozen host looks like a dead line, and the board's word of its timeout can come a few ticks later. */
    if ((reason == REASON_LINK_TIMEOUT || reason == REASON_BOARD_SILENT) && now_ns < loop->recovered_ns) {
        return REASON_HOST_STALLED;
    }
    if (reason != REASON_NONE) {
        return reason;
    }
    if (has_lapsed(loop, LEASE_OPERATOR, now_ns)) {
        return REASON_OPERATOR_LEASE;
    }
    if (has_lapsed(loop, LEASE_RECORDER, now_ns)) {
        return REASON_RECORDER_LEASE;
    }
    if (age_ns(loop->armed_ns, now_ns) >= (uint64_t)loop->config.time_limit_ns) {
        return REASON_TIME_LIMIT;
    }
    return REASON_NONE;
}
