/* The control loop as pure functions of its state and the time: no clock, port, lock or heap. */
#ifndef LOOP_H
#define LOOP_H

#include <stdbool.h>
#include <stdint.h>

#include "link.h"
#include "plans.h"
#include "profile.h"
#include "reason.h"
#include "records.h"
#include "wiring.h"

/* After this long without a plan, or under a person without a frame, the output is zero. */
#define WATCHDOG_NS 150000000
/* After longer than this without a plan, the loop disarms. */
#define PLAN_GAP_NS 500000000
#define LEASE_NS 500000000
/* A person's command counts for this long. */
#define HANDS_NS 250000000
/* The board holds a command no longer than this, so a longer pause between ticks ends the motion. */
#define STALL_NS 150000000
/* A command may leave as late as the tick after its own, so one tick that is TICK_NS late can be enough to time the
 * board out. This is a little less, to allow for the board's clock and the line. */
#define FREEZE_NS 40000000

typedef enum { LEASE_OPERATOR, LEASE_RECORDER, LEASE_CAMERA, LEASE_COUNT } lease_t;

typedef struct {
    wiring_t wiring;
    bool by_hand; /* There is no policy. */
    bool ensemble;
    double ensemble_k;
    profile_settings_t profile;
    double reaction_s; /* From a sensor's reading until a command that follows it has taken effect. */
    int64_t time_limit_ns;
} loop_config_t;

/* The part of the state that callers may copy and read. */
typedef struct {
    uint32_t arming;
    bool armed;   /* From loop_arm until a stop. */
    bool driving; /* Armed, and the board has said so too. */
    reason_t stop_reason;
    uint64_t missed_ticks;
    record_t newest;
    link_t link;
} loop_view_t;

/* From a takeover until the person lets go, the policy moves nothing. */
typedef struct {
    bool held;
    int64_t renewed_ns;
    double command[SLOTS];
} hands_t;

/* All zero is a disarmed loop. */
typedef struct {
    loop_view_t view;
    loop_config_t config;
    int64_t armed_ns;
    int64_t planned_ns;
    int64_t renewed_ns[LEASE_COUNT];
    int64_t ticked_ns;
    int64_t recovered_ns;   /* Until then, a timeout of the link may come from the newest freeze. */
    int16_t command[SLOTS]; /* Hundredths: what the board was last told. */
    double room;            /* Unit-seconds that the scope may advance before it can next react. */
    hands_t hands;
    profile_t profile;
    plans_t plans;
    records_t records;
} loop_t;

/* Forgets every plan and record, and returns the number that this arming's plans must carry. */
uint32_t loop_arm(loop_t *loop, const loop_config_t *config, int64_t now_ns);

bool loop_submit(loop_t *loop, uint32_t arming, const double *chunk, int64_t captured_ns, int64_t now_ns);

/* A person's command, in place of the policy's from the next tick. One that is not finite holds still. */
bool loop_take_over(loop_t *loop, const double *command, int64_t now_ns);

/* Hands back to the policy, which must plan afresh. */
void loop_let_go(loop_t *loop, int64_t now_ns);

static inline bool loop_awaits_plans(const loop_t *loop)
{
    return !loop->config.by_hand && !loop->hands.held;
}

/* While disarmed: says how the board's reports are to be read. Arming says so again. */
void loop_wire(loop_t *loop, const wiring_t *wiring);

/* While disarmed: tells the board that the scope is at its neutral pose. */
bool loop_confirm_neutral(loop_t *loop);

/* Gives each slot's position in unit-seconds, and returns whether they count from a neutral pose. */
bool loop_position(const loop_t *loop, double *position);

void loop_renew(loop_t *loop, lease_t lease, int64_t now_ns);

/* Latches. The first reason is the one kept, but a later emergency still sends ESTOP. */
void loop_stop(loop_t *loop, reason_t reason);

/* Gives the bytes that need not wait for a tick. */
void loop_flush(loop_t *loop, int64_t now_ns, outgoing_t *out);

void loop_tick(loop_t *loop, int64_t now_ns, int64_t lateness_ns, outgoing_t *out);

#endif
