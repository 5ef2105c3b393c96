#include "loop.h"

#include <math.h>
#include <string.h>

#include "limiter.h"
#include "supervisor.h"

/* Returns whether the board said that an axis has no travel left. The board enforces that by itself: it is
 * repeated here only so that the record shows what moved. */
static bool limit_command(loop_t *loop, const double *wanted)
{
    const wiring_t *wiring = &loop->config.wiring;
    const double fastest_advance = fmax(loop->room / loop->config.reaction_s * HUNDREDTHS, 0);
    bool held_back = false;
    for (size_t slot = 0; slot < SLOTS; slot++) {
        const limit_t limit = {wiring->bounds[slot].max, wiring->bounds[slot].rise};
        const double most = slot == ROLE_INSERT ? fmin(limit.max, fastest_advance) : limit.max;
        const int16_t target = (int16_t)fmin(fmax(round(wanted[slot] * HUNDREDTHS), -limit.max), most);
        const bool blocked = wiring_blocks(wiring, &loop->view.link.status, slot, target);
        held_back = held_back || blocked;
        loop->command[slot] = limiter_step(loop->command[slot], blocked ? 0 : target, limit);
    }
    return held_back;
}

static void narrow(const double *values, float *into)
{
    for (size_t slot = 0; slot < SLOTS; slot++) {
        into[slot] = (float)values[slot];
    }
}

/* Leaves `proposed` at zero unless the result is REASON_NONE. */
static reason_t propose(const loop_t *loop, int64_t now_ns, double *proposed, int64_t *captured_ns)
{
    if (loop->plans.count == 0) {
        return REASON_NO_PLAN;
    }
    if (age_ns(loop->planned_ns, now_ns) >= WATCHDOG_NS) {
        return REASON_WATCHDOG;
    }
    const plan_t *plan = plans_decode(&loop->plans, now_ns, proposed);
    if (plan == NULL) {
        return REASON_PLAN_RAN_OUT;
    }
    *captured_ns = plan->captured_ns;
    return REASON_NONE;
}

static reason_t check_hands(const loop_t *loop, int64_t now_ns)
{
    if (!loop->hands.held) {
        return REASON_HANDS_OFF;
    }
    if (age_ns(loop->hands.renewed_ns, now_ns) > HANDS_NS) {
        return REASON_HANDS_LAPSED;
    }
    return age_ns(loop->renewed_ns[LEASE_CAMERA], now_ns) >= WATCHDOG_NS ? REASON_NO_PICTURE : REASON_INTERVENTION;
}

static reason_t drive(loop_t *loop, int64_t now_ns, record_t *record, outgoing_t *out)
{
    static const double still[SLOTS];
    const wiring_t *wiring = &loop->config.wiring;
    double proposed[SLOTS] = {0};
    int16_t channels[CHANNELS_MAX];
    const double *wanted;

    reason_t reason = propose(loop, now_ns, proposed, &record->captured_ns);
    narrow(proposed, record->proposed);
    if (loop_awaits_plans(loop)) {
        profile_step(&loop->profile, &loop->config.profile, proposed, wiring->bounds);
        wanted = loop->profile.output;
    } else {
        reason = check_hands(loop, now_ns);
        record->intervention = reason == REASON_INTERVENTION;
        wanted = record->intervention ? loop->hands.command : still;
        narrow(wanted, record->hands);
    }
    const bool held_back = limit_command(loop, wanted);
    wiring_to_channels(wiring, loop->command, channels);
    link_send_drive(&loop->view.link, channels, wiring->channel_count, out);
    return held_back ? REASON_TRAVEL_LIMIT : reason;
}

static void shake_hands(loop_t *loop, int64_t now_ns, outgoing_t *out)
{
    link_t *link = &loop->view.link;
    if (link->stopping || link->neutral != NEUTRAL_DONE || !link_hears_board(link, now_ns)) {
        return;
    }
    if (link->arm_answered) {
        loop->view.driving = true;
    } else {
        link_send_arm(link, &loop->config.wiring, loop->config.by_hand, out);
    }
}

static reason_t act(loop_t *loop, int64_t now_ns, record_t *record, outgoing_t *out)
{
    const loop_view_t *view = &loop->view;
    if (!view->armed) {
        return view->stop_reason == REASON_NONE ? REASON_NOT_ARMED : view->stop_reason;
    }
    if (!view->driving) {
        shake_hands(loop, now_ns, out);
    }
    return view->driving ? drive(loop, now_ns, record, out) : REASON_ARMING;
}

static void keep_record(loop_t *loop, record_t *record)
{
    const status_t *status = &loop->view.link.status;
    double values[SLOTS];
    for (size_t slot = 0; slot < SLOTS; slot++) {
        record->limited[slot] = (float)loop->command[slot] / HUNDREDTHS;
    }
    wiring_outputs(&loop->config.wiring, status, values);
    narrow(values, record->reported);
    wiring_readings(&loop->config.wiring, status, values);
    narrow(values, record->readings);
    loop_position(loop, values);
    narrow(values, record->position);
    record->board_uptime_ms = status->uptime_ms;
    record->board_dropped = status->dropped;
    record->board_fault_channel = status->fault_channel;
    record->arming = loop->view.arming;
    record->board_state = status->state;
    record->board_fault = status->fault;
    record->armed = loop->view.armed;
    loop->view.newest = *record;
    records_add(&loop->records, record);
}

uint32_t loop_arm(loop_t *loop, const loop_config_t *config, int64_t now_ns)
{
    loop_view_t *view = &loop->view;
    if (view->armed) {
        loop_stop(loop, REASON_OPERATOR);
    }
    view->armed = true;
    view->stop_reason = REASON_NONE;
    view->missed_ticks = 0;
    loop->config = *config;
    loop->armed_ns = loop->planned_ns = now_ns;
    for (lease_t lease = 0; lease < LEASE_COUNT; lease++) {
        loop_renew(loop, lease, now_ns);
    }
    loop->hands.held = false;
    loop->room = INFINITY;
    plans_reset(&loop->plans, config->ensemble, config->ensemble_k);
    loop->profile = (profile_t){0};
    records_clear(&loop->records);
    return ++view->arming;
}

bool loop_submit(loop_t *loop, uint32_t arming, const double *chunk, int64_t captured_ns, int64_t now_ns)
{
    const loop_view_t *view = &loop->view;
    if (!view->armed || arming != view->arming || loop->config.by_hand) {
        return false;
    }
    /* A plan that comes after too long a gap must not hide that gap from the next tick. */
    const bool too_late = loop_awaits_plans(loop) && age_ns(loop->planned_ns, now_ns) > PLAN_GAP_NS;
    if (too_late || !plans_add(&loop->plans, chunk, captured_ns, now_ns)) {
        return false;
    }
    loop->planned_ns = now_ns;
    return true;
}

bool loop_take_over(loop_t *loop, const double *command, int64_t now_ns)
{
    if (!loop->view.armed) {
        return false;
    }
    /* Someone wants control, so even a command that cannot be followed ends the policy's. */
    const bool usable = are_finite(command, SLOTS);
    loop->hands = (hands_t){.held = true, .renewed_ns = now_ns};
    if (usable) {
        memcpy(loop->hands.command, command, sizeof loop->hands.command);
    }
    return usable;
}

void loop_let_go(loop_t *loop, int64_t now_ns)
{
    if (loop->hands.held) {
        loop->hands.held = false;
        loop->planned_ns = now_ns;
        plans_clear(&loop->plans, now_ns);
        loop->profile = (profile_t){0};
    }
}

void loop_wire(loop_t *loop, const wiring_t *wiring)
{
    if (!loop->view.armed) {
        loop->config.wiring = *wiring;
    }
}

bool loop_confirm_neutral(loop_t *loop)
{
    if (!loop->view.armed) {
        loop->view.link.neutral = NEUTRAL_ASKED;
    }
    return !loop->view.armed;
}

bool loop_position(const loop_t *loop, double *position)
{
    static const status_t at_neutral = {.pose_known = true};
    const link_t *link = &loop->view.link;
    const status_t *status = link->neutral == NEUTRAL_DONE ? &link->status : &at_neutral;
    wiring_positions(&loop->config.wiring, status, position);
    return status->pose_known;
}

void loop_renew(loop_t *loop, lease_t lease, int64_t now_ns)
{
    loop->renewed_ns[lease] = now_ns;
}

void loop_stop(loop_t *loop, reason_t reason)
{
    loop_view_t *view = &loop->view;
    if (view->stop_reason == REASON_NONE) {
        view->stop_reason = reason;
    }
    view->armed = view->driving = false;
    link_stop(&view->link, reason == REASON_EMERGENCY);
}

void loop_flush(loop_t *loop, int64_t now_ns, outgoing_t *out)
{
    link_t *link = &loop->view.link;
    /* Another program, or an ARM that overtook its stop, may have left the board armed. */
    if (!loop->view.armed && !link->stopping && link->status.state == STATE_ARMED) {
        link_stop(link, false);
    }
    if (link->stopping) {
        memset(loop->command, 0, sizeof loop->command);
    }
    out->length = 0;
    link_send_due(link, now_ns, out);
}

void loop_tick(loop_t *loop, int64_t now_ns, int64_t lateness_ns, outgoing_t *out)
{
    record_t record = {.time_ns = now_ns, .lateness_ns = lateness_ns, .captured_ns = NO_FRAME};
    loop->view.missed_ticks += (uint64_t)lateness_ns / TICK_NS;
    if (lateness_ns >= FREEZE_NS) {
        loop->recovered_ns = now_ns + STALL_NS;
    }
    if (loop->view.armed) {
        const reason_t reason = supervise(loop, now_ns);
        if (reason != REASON_NONE) {
            loop_stop(loop, reason);
        }
    }
    loop->ticked_ns = now_ns;
    loop_flush(loop, now_ns, out);
    record.reason = (uint8_t)act(loop, now_ns, &record, out);
    keep_record(loop, &record);
}
