#include "coordinator/rollout/rollouts.h"

#include "coordinator/fleet/orders.h"
#include "coordinator/journal/alarms.h"
#include "coordinator/journal/events.h"
#include "coordinator/kernels/channels.h"
#include "coordinator/kernels/kernels.h"
#include "coordinator/rollout/planner.h"
#include "coordinator/rollout/shares.h"
#include "coordinator/rollout/slots.h"
#include "coordinator/rollout/survey.h"
#include "lib/base/text.h"

static void announce(Fleet *fleet, const Rollout *rollout, EventKind kind, const char *detail, Clock now) {
    _cleanup_free_ char *subject = xasprintf("rollout %" PRIu64, rollout->id);

    event_add(fleet, &(Event){.kind = kind, .subject = subject, .detail = detail}, now.realtime);
}

static void sound_alarm(Fleet *fleet, const Rollout *rollout, AlarmKind kind, const char *detail, Clock now) {
    _cleanup_free_ char *subject = xasprintf("rollout %" PRIu64, rollout->id);

    alarm_raise(fleet, kind, subject, detail, now.realtime);
}

static void set_channel_kernel(Fleet *fleet, const Rollout *rollout, const char *kernel) {
    channel_set_kernel(fleet, map_get(&fleet->channels, rollout->channel), kernel);
}

static void end_rollout(Fleet *fleet, Rollout *rollout, RolloutState state, const char *detail, Clock now) {
    _cleanup_free_ char *news =
        xasprintf("it is %s%s%s", rollout_state_names[state], isempty(detail) ? "" : ": ", detail);
    Channel *channel = map_get(&fleet->channels, rollout->channel);

    slots_withdraw(fleet, rollout);
    rollout->state = state;
    rollout->is_paused = false;
    rollout->ended_usec = now.realtime;
    rollout->soak_until_usec = rollout->soak_ends_usec = 0;
    string_replace(&rollout->detail, detail);
    strings_done(&rollout->surveys);
    map_free_values(&rollout->groups);
    channel->rollout = NULL;
    fleet_save(fleet, RECORD_ROLLOUT, rollout);
    announce(fleet, rollout, EVENT_ROLLOUT_ENDED, news, now);
}

/* Why it cannot be rolled back, or NULL if it can. */
static const char *explain_no_way_back(const Fleet *fleet, const Rollout *rollout) {
    if (isempty(rollout->from_kernel) || streq(rollout->from_kernel, rollout->to_kernel))
        return "there is no earlier kernel to go back to";
    return kernel_is_usable(fleet, rollout->from_kernel) ? NULL : "the kernel to go back to is revoked";
}

static void turn_back(Fleet *fleet, Rollout *rollout, const char *cause, Clock now) {
    const Kernel *old = map_get(&fleet->kernels, rollout->from_kernel);
    _cleanup_free_ char *news = xasprintf("channel %s goes back to Linux %s, which reopens what the rollout closed: %s",
                                          rollout->channel, old->release, cause);

    slots_withdraw(fleet, rollout);
    string_replace(&rollout->cause, cause);
    rollout->state = ROLLOUT_ROLLING_BACK;
    rollout->condemns_kernel = true;
    rollout->is_paused = false;
    rollout->ended_usec = rollout->soak_until_usec = rollout->soak_ends_usec = 0;
    ((Channel *)map_get(&fleet->channels, rollout->channel))->rollout = rollout;
    fleet_save(fleet, RECORD_ROLLOUT, rollout);

    set_channel_kernel(fleet, rollout, rollout->from_kernel);
    sound_alarm(fleet, rollout, ALARM_ROLLED_BACK, news, now);
}

static void halt(Fleet *fleet, Rollout *rollout, const char *cause, bool blames_kernel, Clock now) {
    const char *obstacle = explain_no_way_back(fleet, rollout);
    _cleanup_free_ char *detail = NULL;

    if (blames_kernel && rollout->rolls_back && !obstacle) {
        turn_back(fleet, rollout, cause, now);
        return;
    }

    rollout->condemns_kernel |= blames_kernel && !rollout->is_for_vmm;
    detail = blames_kernel && obstacle ? xasprintf("%s; %s", cause, obstacle) : xstrdup(cause);
    end_rollout(fleet, rollout, ROLLOUT_HALTED, detail, now);
    sound_alarm(fleet, rollout, ALARM_ROLLOUT_HALTED, detail, now);
}

static void conclude(Fleet *fleet, Rollout *rollout, const Plan *plan, Clock now) {
    if (plan->state == ROLLOUT_HALTED) {
        halt(fleet, rollout, plan->detail, plan->blames_kernel, now);
        return;
    }

    rollout->left_behind = plan->left_behind;
    end_rollout(fleet, rollout, plan->state, plan->detail, now);
    if (!isempty(plan->detail))
        sound_alarm(fleet, rollout, ALARM_LEFT_BEHIND, plan->detail, now);
}

/* Deadlines are monotonic. Their dates are for people, and for the coordinator's next start. */
static void resume_clocks(Rollout *rollout, Clock now) {
    usec_t left = rollout->soak_until_usec - MIN(rollout->soak_until_usec, now.realtime);

    if (rollout->began_usec == 0)
        rollout->began_usec = now.monotonic;
    if (rollout->soak_until_usec > 0 && rollout->soak_ends_usec == 0)
        rollout->soak_ends_usec = now.monotonic + MIN(left, rollout->soak_usec);
}

static void mark_milestones(Rollout *rollout, Clock now) {
    if (rollout->state != ROLLOUT_MOVING || rollout->total == 0)
        return;

    for (size_t i = 0; i < MILESTONE_COUNT; i++)
        if (100 * rollout->moved < milestone_percents[i] * rollout->total)
            rollout->reached_usec[i] = 0;
        else if (rollout->reached_usec[i] == 0)
            rollout->reached_usec[i] = now.realtime;
}

/* False if there is nothing new to store. */
static bool take_progress(Rollout *rollout, Plan *plan, uint64_t total, Clock now) {
    bool is_same = plan->state == rollout->state && plan->wave == rollout->wave && plan->moved == rollout->moved &&
                   plan->soak_ends_usec == rollout->soak_ends_usec && total == rollout->total;

    if (TAKE_VALUE(rollout->soak_ends_usec, plan->soak_ends_usec) != plan->soak_ends_usec)
        rollout->soak_until_usec = plan->soak_ends_usec > 0 ? now.realtime + plan->soak_ends_usec - now.monotonic : 0;
    if (isempty(plan->detail) && rollout->soak_until_usec > 0)
        snprintf(plan->detail, sizeof(plan->detail), "soaking until %s",
                 FORMAT_TIME(rollout->soak_until_usec / USEC_PER_SEC * USEC_PER_SEC));
    if (is_same && plan->moves.count == 0 && streq(text_disarm(plan->detail), rollout->detail))
        return false;

    if (rollout->state == ROLLOUT_STAGING && (plan->state == ROLLOUT_MOVING || plan->state == ROLLOUT_DONE))
        rollout->state = ROLLOUT_MOVING;
    rollout->wave = plan->wave;
    rollout->moved = plan->moved;
    rollout->total = total;
    string_replace(&rollout->detail, text_disarm(plan->detail));
    mark_milestones(rollout, now);
    return true;
}

static void follow_plan(Fleet *fleet, Rollout *rollout, Clock now) {
    _cleanup_(fleet_view_done) FleetView view = rollout_review(fleet, rollout, now);
    _cleanup_(plan_done) Plan plan = rollout_plan(rollout, &view);
    Waves waves = {0};

    if (!take_progress(rollout, &plan, view.total, now))
        return;

    VECTOR_FOREACH(const Member, member, &plan.moves)
        slot_take(fleet, member->userdata, rollout, rollout_kernel_for(fleet, rollout, member->userdata), now);

    /* Once every wave has soaked, a node that is away does not keep the channel from its new kernel. */
    waves_parse(rollout->waves, &waves, NULL);
    rollout->has_soaked |= plan.wave == waves.count && rollout->state != ROLLOUT_ROLLING_BACK;
    if (plan.wave == waves.count)
        set_channel_kernel(fleet, rollout, rollout_target(rollout));

    if (rollout_state_is_final(plan.state))
        conclude(fleet, rollout, &plan, now);
    else
        fleet_save(fleet, RECORD_ROLLOUT, rollout);
}

static void advance(Fleet *fleet, Rollout *rollout, Clock now) {
    RolloutState before = rollout->state;

    resume_clocks(rollout, now);
    if (kernel_is_usable(fleet, rollout_target(rollout)))
        follow_plan(fleet, rollout, now);
    else if (before == ROLLOUT_ROLLING_BACK)
        halt(fleet, rollout, "the kernel to go back to is revoked", false, now);
    else
        halt(fleet, rollout, "its kernel is revoked", true, now);

    if (rollout->state == ROLLOUT_ROLLING_BACK && before != ROLLOUT_ROLLING_BACK)
        follow_plan(fleet, rollout, now);
}

void rollouts_advance(Fleet *fleet, Clock now) {
    slots_tend(fleet, now);
    MAP_FOREACH(Channel, channel, &fleet->channels)
        if (channel->rollout)
            advance(fleet, channel->rollout, now);
}

Rollout *rollout_draft(void) {
    Rollout *draft = record_new(RECORD_ROLLOUT);

    string_replace(&draft->channel, DEFAULT_CHANNEL);
    string_replace(&draft->waves, "1,10%,50%,100%");
    string_replace(&draft->max_unavailable, "25%");
    string_replace(&draft->max_failures, "5%");
    draft->max_per_node = 4;
    draft->max_per_group = 1;
    draft->soak_usec = USEC_PER_MINUTE;
    draft->drain_usec = DEFAULT_DRAIN_USEC;
    draft->health_timeout_usec = 5 * USEC_PER_MINUTE;
    draft->rolls_back = true;
    return draft;
}

static int check_terms(const Rollout *draft, Error *error) {
    Share share;

    if (share_parse(draft->max_unavailable, &share) < 0 || share.amount == 0)
        return error_set(error, -EINVAL, "the cap on unavailable sandboxes must be a count or a percentage above 0");
    if (share_parse(draft->max_failures, &share) < 0)
        return error_set(error, -EINVAL, "the failure budget must be a count or a percentage, such as 3 or 5%%");
    return waves_parse(draft->waves, &(Waves){0}, error);
}

int rollout_prepare(const Fleet *fleet, Rollout *draft, Error *error) {
    Channel *channel;
    int r;

    r = check_terms(draft, error);
    if (r < 0)
        return r;

    r = channel_find(fleet, draft->channel, &channel, error);
    if (r < 0)
        return r;

    if (draft->keeps_kernels && channel->rollout && !channel->rollout->keeps_kernels)
        return error_set(error, -EBUSY,
                         "rollout %" PRIu64 " is moving channel %s to a kernel; wait, or name a kernel too",
                         channel->rollout->id, channel->name);
    if (draft->keeps_kernels && (r = channel_check_kernel(fleet, channel, error)) < 0)
        return r;
    if (!draft->keeps_kernels && !kernel_is_usable(fleet, draft->to_kernel))
        return error_set(error, -EBUSY, "kernel " DIGEST_SHORT " is revoked, and never boots again", draft->to_kernel);

    draft->id = fleet->rollouts.count + 1;
    string_replace(&draft->from_kernel, channel->kernel);
    if (draft->keeps_kernels)
        string_replace(&draft->to_kernel, channel->kernel);

    if (draft->is_emergency) {
        string_replace(&draft->windows, "");
        draft->soak_usec = MIN(draft->soak_usec, EMERGENCY_SOAK_USEC);
        draft->drain_usec = MIN(draft->drain_usec, EMERGENCY_DRAIN_USEC);
    }
    return 0;
}

static void audit_rollout(Fleet *fleet, const Caller *caller, const Rollout *rollout) {
    _cleanup_free_ char *id = xasprintf("%" PRIu64, rollout->id);

    caller_audit(fleet, caller, id);
}

int rollout_start(Fleet *fleet, const Caller *caller, Rollout *draft, Error *error) {
    const Channel *channel = map_get(&fleet->channels, draft->channel);
    const Kernel *kernel = map_get(&fleet->kernels, draft->to_kernel);
    _cleanup_free_ char *takeover = xasprintf("rollout %" PRIu64 " took over", draft->id);
    _cleanup_free_ char *detail =
        xasprintf("%s moves channel %s to %s%s", caller->name, channel->name,
                  draft->keeps_kernels ? "its nodes' new VMM" : "Linux ", draft->keeps_kernels ? "" : kernel->release);
    Clock now = fleet_now(fleet);
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    if (channel->rollout)
        end_rollout(fleet, channel->rollout, ROLLOUT_SUPERSEDED, takeover, now);

    string_replace(&draft->author, caller->name);
    draft->started_usec = now.realtime;
    draft->last_sandbox_number = fleet->last_sandbox_number;
    fleet_add(fleet, RECORD_ROLLOUT, draft);
    slots_inherit(fleet, draft);
    announce(fleet, draft, EVENT_ROLLOUT_STARTED, detail, now);
    audit_rollout(fleet, caller, draft);
    advance(fleet, draft, now);
    return 0;
}

static int check_may_steer(const Caller *caller, const Rollout *rollout, Error *error) {
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    if (rollout_state_is_final(rollout->state))
        return error_set(error, -EBUSY, "rollout %" PRIu64 " has ended: it is %s", rollout->id,
                         rollout_state_names[rollout->state]);
    return 0;
}

static int set_paused(Fleet *fleet, const Caller *caller, Rollout *rollout, bool is_paused, Error *error) {
    int r;

    r = check_may_steer(caller, rollout, error);
    if (r < 0)
        return r;

    rollout->is_paused = is_paused;
    fleet_save(fleet, RECORD_ROLLOUT, rollout);
    audit_rollout(fleet, caller, rollout);
    advance(fleet, rollout, fleet_now(fleet));
    return 0;
}

int rollout_pause(Fleet *fleet, const Caller *caller, Rollout *rollout, Error *error) {
    return set_paused(fleet, caller, rollout, true, error);
}

int rollout_resume(Fleet *fleet, const Caller *caller, Rollout *rollout, Error *error) {
    return set_paused(fleet, caller, rollout, false, error);
}

int rollout_abort(Fleet *fleet, const Caller *caller, Rollout *rollout, Error *error) {
    _cleanup_free_ char *detail = xasprintf("%s aborted it", caller->name);
    int r;

    r = check_may_steer(caller, rollout, error);
    if (r < 0)
        return r;

    audit_rollout(fleet, caller, rollout);
    end_rollout(fleet, rollout, ROLLOUT_ABORTED, detail, fleet_now(fleet));
    return 0;
}

static int check_way_back(const Fleet *fleet, const Rollout *rollout, Error *error) {
    const char *obstacle = explain_no_way_back(fleet, rollout);
    Channel *channel;

    VECTOR_FOREACH(const Rollout, later, &fleet->rollouts)
        if (later->id > rollout->id && streq(later->channel, rollout->channel))
            return error_set(error, -EBUSY, "rollout %" PRIu64 " came after it on channel %s", later->id,
                             later->channel);
    if (obstacle)
        return error_set(error, -EBUSY, "rollout %" PRIu64 " cannot be rolled back: %s", rollout->id, obstacle);
    return channel_find(fleet, rollout->channel, &channel, error);
}

int rollout_roll_back(Fleet *fleet, const Caller *caller, Rollout *rollout, Error *error) {
    _cleanup_free_ char *cause = xasprintf("%s asked for it", caller->name);
    Clock now = fleet_now(fleet);
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    if (rollout->state == ROLLOUT_ROLLING_BACK)
        return rollout_resume(fleet, caller, rollout, error);
    if (rollout->state == ROLLOUT_ROLLED_BACK && rollout->left_behind == 0)
        return 0;

    r = check_way_back(fleet, rollout, error);
    if (r < 0)
        return r;

    audit_rollout(fleet, caller, rollout);
    slots_reset_attempts(fleet, rollout);
    turn_back(fleet, rollout, cause, now);
    advance(fleet, rollout, now);
    return 0;
}

int rollout_find(const Fleet *fleet, const char *reference, Rollout **ret, Error *error) {
    uint64_t id = fleet->rollouts.count;

    if (id == 0)
        return error_set(error, -ENOENT, "there has been no rollout yet; see `refit rollout start`");
    if (!streq(reference, "latest") && (parse_uint(reference, &id) < 0 || id < 1 || id > fleet->rollouts.count))
        return error_set(error, -ENOENT, "there is no rollout %.40s; see `refit rollout list`", reference);

    *ret = fleet->rollouts.items[id - 1];
    return 0;
}
