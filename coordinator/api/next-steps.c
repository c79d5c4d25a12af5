/* What an operator should do now, with the command for it. */
#include "coordinator/api/arguments.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/api/study.h"
#include "coordinator/coverage/updates.h"
#include "coordinator/kernels/kernels.h"
#include "lib/base/text.h"

/* Of secrets, and of incidents. */
#define STEPS_OF_A_KIND_MAX 5

typedef struct Step {
    const char *kind, *subject;
    char *summary, *command; /* the second may be NULL */
    bool is_urgent;
    const JudgedKernel *kernel;
    uint64_t cves, sandboxes;
} Step;

typedef struct ChannelState {
    char name[NAME_LENGTH_MAX + 1];
    Digest kernel;
    uint64_t rollout; /* under way, or 0 */
    bool is_paused;
} ChannelState;

typedef struct StepsJob {
    StudyJob base;
    ChannelState *channels;
    size_t channel_count;
    Vector barred;
    json_t *fleet_steps; /* those that need no verdicts */
} StepsJob;

/* Takes the step's summary and command. */
static void add_step(json_t *steps, Step step) {
    const Kernel *kernel = step.kernel ? step.kernel->kernel : NULL;

    json_array_append_new(steps,
                          JSON_OBJECT({"kind", json_text(step.kind)}, {"summary", json_text(step.summary)},
                                      {"command", json_text(step.command)}, {"urgent", json_boolean(step.is_urgent)},
                                      {"subject", json_text(step.subject)},
                                      {"kernel", kernel ? JSON_OBJECT({"digest", json_text(kernel->digest)},
                                                                      {"release", json_text(kernel->release)})
                                                        : json_null()},
                                      {"cves", step.cves > 0 ? json_count(step.cves) : json_null()},
                                      {"sandboxes", step.sandboxes > 0 ? json_count(step.sandboxes) : json_null()}));
    free(step.summary);
    free(step.command);
}

static void add_key_steps(const Fleet *fleet, json_t *steps) {
    size_t count = 0;

    MAP_FOREACH(const Secret, secret, &fleet->secrets)
        if (!isempty(secret->unrevoked_versions) && count++ < STEPS_OF_A_KIND_MAX)
            add_step(steps,
                     (Step){
                         .kind = "revoke-key",
                         .subject = secret->name,
                         .summary = xasprintf(
                             "Revoke the earlier keys of secret %s at their provider, and then say so.", secret->name),
                         .command = xasprintf("refit secret confirm %s", secret->name),
                     });
}

static void add_incident_steps(const Fleet *fleet, json_t *steps) {
    for (size_t id = fleet->incidents.count, count = 0; id > 0 && count < STEPS_OF_A_KIND_MAX; id--) {
        const Incident *incident = fleet->incidents.items[id - 1];
        _cleanup_free_ char *number = NULL;

        if (incident->closed_usec > 0 || incident_is_drill(incident))
            continue;

        count++;
        number = xasprintf("%zu", id);
        add_step(steps, (Step){
                            .kind = "incident",
                            .subject = number,
                            .summary = xasprintf("Work on incident %zu, which is open.", id),
                            .command = xasprintf("refit incident show %zu", id),
                            .is_urgent = true,
                        });
    }
}

static void add_node_step(const Fleet *fleet, json_t *steps) {
    Clock now = clock_now();
    uint64_t silent = 0;

    MAP_FOREACH(const Node, node, &fleet->nodes)
        silent += node_is_enrolled(node) && node_is_silent(node, now);

    if (silent > 0)
        add_step(steps,
                 (Step){
                     .kind = "silent-nodes",
                     .summary = xstrdup("Mend or retire the nodes that are silent. Their sandboxes cannot be patched."),
                     .command = xstrdup("refit node list"),
                 });
}

static json_t *list_fleet_steps(const Fleet *fleet) {
    json_t *steps = json_array();

    if (fleet->kernels.count == 0)
        add_step(steps, (Step){
                            .kind = "first-kernel",
                            .summary = xstrdup("Build a kernel, and publish it."),
                            .command = xstrdup("refit kernel build --version longterm --key signing.key"),
                        });
    add_incident_steps(fleet, steps);
    add_key_steps(fleet, steps);
    add_node_step(fleet, steps);
    return steps;
}

static void add_feed_steps(const Knowledge *knowledge, json_t *steps) {
    Step step = {.kind = "feed", .is_urgent = !knowledge || !knowledge->has_records};

    if (step.is_urgent) {
        step.summary = xstrdup("Load the kernel's CVE records. Without them, what is open is not known.");
        step.command = xstrdup("refit feed add cna");
    } else if (feed_is_stale(FEED_RECORDS, knowledge_as_of(knowledge, FEED_RECORDS), now_realtime())) {
        step.summary = xstrdup("Bring the CVE records up to date. Newer CVEs are missing from every figure.");
        step.command = xstrdup("refit feed status");
    } else if (!knowledge->has_exploited_list) {
        step.summary = xstrdup("Load the KEV catalogue. Without it, which CVEs are exploited is not known.");
        step.command = xstrdup("refit feed add kev");
    } else
        return;

    add_step(steps, step);
}

static Step describe_rollout_step(const ChannelState *channel, const ChannelUpdate *update) {
    const Kernel *kernel = update->newest->kernel;
    Step step = {
        .kind = channel->rollout > 0 ? "rolling" : "roll-out",
        .subject = channel->name,
        .is_urgent = update->closed.is_urgent,
        .kernel = update->newest,
        .cves = update->closed.count,
        .sandboxes = update->sandboxes,
    };

    if (channel->rollout > 0) {
        step.summary = xasprintf("%s rollout %" PRIu64 " of channel %s.", channel->is_paused ? "Resume" : "Watch",
                                 channel->rollout, channel->name);
        step.command =
            xasprintf("refit rollout %s %" PRIu64, channel->is_paused ? "resume" : "status", channel->rollout);
    } else {
        step.summary = xasprintf("Roll Linux %s out to channel %s.", kernel->release, channel->name);
        step.command = xasprintf("refit rollout start " DIGEST_SHORT " --channel %s", kernel->digest, channel->name);
    }
    return step;
}

static Step describe_build_step(const ChannelState *channel, const ChannelUpdate *update, KernelProfile profile) {
    bool is_named = kernel_version_is_set(update->release);
    const char *release = FORMAT_VERSION(update->release);

    return (Step){
        .kind = "build",
        .subject = channel->name,
        .summary = is_named ? xasprintf("Build and publish Linux %s or later, for channel %s.", release, channel->name)
                            : xasprintf("Build and publish a newer kernel, for channel %s.", channel->name),
        .command = xasprintf("refit kernel build --version %s%s --key signing.key", is_named ? release : "VERSION",
                             profile == KERNEL_PROFILE_CONTAINERS ? " --profile containers" : ""),
        .is_urgent = update->left.is_urgent,
        .kernel = update->newest,
        .cves = update->left.count,
        .sandboxes = update->sandboxes,
    };
}

static void add_channel_steps(StepsJob *asked, const ChannelState *channel, json_t *steps) {
    Study *study = &asked->base.study;
    const JudgedKernel *current = history_kernel(&study->history, channel->kernel.hex);
    _cleanup_(fixes_done) Fixes fixes = {0};
    Scope scope = asked->base.scope;
    ChannelUpdate update;

    if (!current || !streq(text_or(scope.channel, channel->name), channel->name))
        return;

    scope.channel = channel->name;
    history_narrow(&study->history, &scope);
    history_keep_present(&study->history);
    fixes = fixes_find(study, NULL);
    update = update_find(study, &fixes, current, &asked->barred);

    if (update.closed.count > 0)
        add_step(steps, describe_rollout_step(channel, &update));
    if (update.left.count > 0)
        add_step(steps, describe_build_step(channel, &update, current->judgements->profile));
}

/* For what no update of its branch fixes. */
static void add_waiting_steps(StepsJob *asked, json_t *steps) {
    _cleanup_(fixes_done) Fixes fixes = {0};
    CveTally tallies[REMEDY_COUNT] = {0};
    const char *worst = NULL;

    history_narrow(&asked->base.study.history, &asked->base.scope);
    history_keep_present(&asked->base.study.history);
    fixes = fixes_find(&asked->base.study, NULL);
    ARRAY_FOREACH(fix, fixes.items, fixes.count)
        if (fix->state == FIX_OPEN && fix->remedy != REMEDY_UPDATE) {
            cve_tally_add(&tallies[fix->remedy], fix);
            worst = fix->priority == PRIORITY_EXPLOITED ? fix->cve->id : worst;
        }

    if (worst)
        add_step(steps, (Step){
                            .kind = "contain",
                            .subject = worst,
                            .summary = xasprintf(
                                "Contain the sandboxes that have %s. It is exploited, and no update fixes it.", worst),
                            .command = xasprintf("refit cve contain %s", worst),
                            .is_urgent = true,
                        });
    if (tallies[REMEDY_BRANCH].count > 0)
        add_step(steps, (Step){
                            .kind = "branch",
                            .summary = xstrdup("Consider a newer branch, or wait for upstream's backports."),
                            .command = xstrdup("refit kernel advise"),
                            .is_urgent = tallies[REMEDY_BRANCH].is_urgent,
                            .cves = tallies[REMEDY_BRANCH].count,
                        });
    if (tallies[REMEDY_NONE].count > 0)
        add_step(steps, (Step){
                            .kind = "wait",
                            .summary = xstrdup("Leave the code out of the kernel, or wait for upstream's fixes."),
                            .command = xstrdup("refit triage --remedy none --by-option"),
                            .is_urgent = tallies[REMEDY_NONE].is_urgent,
                            .cves = tallies[REMEDY_NONE].count,
                        });
}

/* Takes `steps`. */
static json_t *put_urgent_first(json_t *steps) {
    json_t *sorted = json_array();
    size_t urgent = 0;

    JSON_FOREACH(step, steps)
        json_array_insert(sorted, json_is_true(json_at(step, "urgent")) ? urgent++ : step_index, step);
    json_decref(steps);
    return sorted;
}

static int answer(BackgroundJob *job) {
    StepsJob *asked = (StepsJob *)job;
    bool is_judged = study_gather_verdicts(&asked->base) >= 0;
    json_t *steps = json_array(), *warnings = json_array();

    if (is_judged)
        ARRAY_FOREACH(channel, asked->channels, asked->channel_count)
            add_channel_steps(asked, channel, steps);
    else
        json_array_append_new(warnings, json_text(job->request->error.message));

    add_feed_steps(asked->base.study.knowledge, steps);
    json_array_extend(steps, asked->fleet_steps);
    if (is_judged)
        add_waiting_steps(asked, steps);

    job->reply = JSON_OBJECT({"steps", put_urgent_first(steps)}, {"warnings", warnings});
    return 0;
}

static void release(BackgroundJob *job) {
    StepsJob *asked = (StepsJob *)job;

    study_release(job);
    free(asked->channels);
    strings_done(&asked->barred);
    json_decref(asked->fleet_steps);
}

static void copy_channels(const Fleet *fleet, StepsJob *asked) {
    _cleanup_vector_ Vector channels = map_values(&fleet->channels);

    VECTOR_FOREACH(const Channel, channel, &channels) {
        ChannelState *state = ARRAY_APPEND(asked->channels, asked->channel_count);
        const Rollout *rollout = channel->rollout;

        STRING_COPY(state->name, channel->name);
        STRING_COPY(state->kernel.hex, rollout ? rollout_target(rollout) : channel->kernel);
        state->rollout = rollout ? rollout->id : 0;
        state->is_paused = rollout && rollout->is_paused;
    }
}

static int show_next_steps(Request *request) {
    const Fleet *fleet = request->api->fleet;
    StepsJob asked = {0};
    int r;

    r = study_read(request, GRAIN_COARSE, answer, &asked.base);
    if (r < 0)
        return r;

    MAP_FOREACH(const Kernel, kernel, &fleet->kernels)
        if (!kernel_is_usable(fleet, kernel->digest) || rollout_that_condemned(fleet, kernel->digest))
            strings_add(&asked.barred, kernel->digest);

    copy_channels(fleet, &asked);
    asked.fleet_steps = list_fleet_steps(fleet);
    asked.base.job.release = release;
    return job_submit(xmemdup(&asked, sizeof(asked)));
}

const Route next_step_routes[] = {
    {"GET", "/v1/next-steps", MAY_READ_FLEET, show_next_steps, QUERY("tenant", "channel", "selector"), .is_gauge = true,
     .is_bulk = true},
    {0},
};
