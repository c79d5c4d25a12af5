/* /metrics. The latency figures are read from the very summaries that the API gives. */
#include "lib/base/metrics.h"
#include "coordinator/access/load.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/api/study.h"
#include "coordinator/coverage/summary.h"
#include "coordinator/rollout/windows.h"
#include "coordinator/secrets/secrets.h"
#include "lib/base/text.h"

typedef struct Scrape {
    StudyJob base;
    json_t *summaries[ANY_PRIORITY + 1]; /* NULL if there are no verdicts */
} Scrape;

/* A row with no name goes on with the family before it. */
static const struct Figure {
    const char *name, *help, *path, *label, *value;
    double factor;
} figures[] = {
    {.name = "refit_fix_latency_seconds",
     .help = "From the first upstream fix to the last sandbox, over the fleet's whole history.",
     .path = "latency.median_seconds",
     .label = "statistic",
     .value = "median"},
    {.path = "latency.p95_seconds", .label = "statistic", .value = "p95"},
    {.path = "latency.worst_seconds", .label = "statistic", .value = "worst"},
    {.name = "refit_fix_latency_sample_cves",
     .help = "How many fixes those figures rest on.",
     .path = "latency.sample"},
    {.name = "refit_fix_stage_seconds",
     .help = "The mean time that those fixes spent in each stage.",
     .path = "mean_stage_seconds.backport",
     .label = "stage",
     .value = "backport"},
    {.path = "mean_stage_seconds.building", .label = "stage", .value = "building"},
    {.path = "mean_stage_seconds.waiting", .label = "stage", .value = "waiting"},
    {.path = "mean_stage_seconds.rolling", .label = "stage", .value = "rolling"},
    {.name = "refit_cves",
     .help = "The CVEs that the fleet has had, by what became of them.",
     .path = "open",
     .label = "state",
     .value = "open"},
    {.path = "closed", .label = "state", .value = "closed"},
    {.path = "dismissed", .label = "state", .value = "dismissed"},
    {.path = "vacated", .label = "state", .value = "vacated"},
    {.name = "refit_remedy_cves",
     .help = "Open CVEs, by what can be done about them.",
     .path = "by_remedy.update.open",
     .label = "remedy",
     .value = "update"},
    {.path = "by_remedy.branch.open", .label = "remedy", .value = "branch"},
    {.path = "by_remedy.none.open", .label = "remedy", .value = "none"},
    {.name = "refit_remedy_sandboxes",
     .help = "Sandboxes that may be running with an open CVE that has this remedy.",
     .path = "by_remedy.update.sandboxes",
     .label = "remedy",
     .value = "update"},
    {.path = "by_remedy.branch.sandboxes", .label = "remedy", .value = "branch"},
    {.path = "by_remedy.none.sandboxes", .label = "remedy", .value = "none"},
    {.name = "refit_exposed_again_cves",
     .help = "CVEs that a channel without the fix brought back after it had covered the fleet.",
     .path = "exposed_again"},
    {.name = "refit_overdue_cves", .help = "Open CVEs that are past their deadline.", .path = "overdue"},
    {.name = "refit_oldest_open_cve_age_seconds",
     .help = "The running age of the oldest open CVE.",
     .path = "oldest_open_seconds"},
    {.name = "refit_fixed_before_disclosure_ratio",
     .help = "The share of fixes that reached every sandbox before their CVE was public.",
     .path = "before_disclosure.percent",
     .factor = 0.01},
    {.name = "refit_fixed_within_deadline_ratio",
     .help = "The share of CVEs that met their deadline.",
     .path = "within_deadline.percent",
     .factor = 0.01},
    {.name = "refit_exposed_sandboxes",
     .help = "Sandboxes that may be running with an open CVE.",
     .path = "exposure.sandboxes"},
    {.name = "refit_exposure_sandbox_seconds",
     .help = "The time that sandboxes have run with an open CVE. New verdicts can lower it.",
     .path = "exposure.sandbox_hours",
     .factor = 3600},
};

/* A stale feed has a metric of its own. */
static bool has_feeds(const json_t *summary) {
    return json_is_true(json_at(summary, "open_is_complete")) || json_is_true(json_at(summary, "feeds_are_stale"));
}

static void write_figures(Metrics *metrics, json_t *const *summaries) {
    metrics_single(metrics, "refit_verdicts_known", "Whether there are CNA records, and every kernel can be judged.",
                   has_feeds(summaries[ANY_PRIORITY]));
    metrics_single(metrics, "refit_exploited_known", "Whether there is also a list of the CVEs that are exploited.",
                   has_feeds(summaries[PRIORITY_EXPLOITED]));

    ARRAY_FOREACH(figure, figures, ELEMENTSOF(figures)) {
        if (figure->name)
            metrics_family(metrics, figure->name, figure->help);

        for (Priority priority = 0; priority <= ANY_PRIORITY; priority++)
            if (json_is_number(json_at(summaries[priority], figure->path)))
                METRICS_ADD(metrics,
                            json_number_value(json_at(summaries[priority], figure->path)) *
                                (figure->factor > 0 ? figure->factor : 1),
                            "priority", text_or(priority_names[priority], "any"), figure->label, figure->value);
    }
}

static void write_counts(Metrics *metrics, const char *label, const char *const *names, const uint64_t *counts) {
    for (size_t i = 0; names[i]; i++)
        METRICS_ADD(metrics, counts[i], label, names[i]);
}

static void write_fleet(Metrics *metrics, const Fleet *fleet, Clock now) {
    uint64_t nodes[PRESENCE_COUNT] = {0}, emulated = 0;

    MAP_FOREACH(const Node, node, &fleet->nodes)
        if (node->service != NODE_RETIRED) {
            nodes[node_presence(node, now)]++;
            emulated += node->accelerator == NODE_REPORT__ACCELERATOR__EMULATION;
        }

    metrics_family(metrics, "refit_nodes", "Nodes that are not retired.");
    write_counts(metrics, "state", presence_names, nodes);
    metrics_single(metrics, "refit_emulated_nodes", "Nodes whose guests have no security boundary.", (double)emulated);
    metrics_family(metrics, "refit_sandboxes", "Sandboxes by state.");
    write_counts(metrics, "state", sandbox_state_names, fleet->in_state);
    metrics_single(metrics, "refit_not_answering_sandboxes", "Sandboxes whose guest does not answer its node.",
                   (double)fleet->not_answering);
    metrics_single(metrics, "refit_quarantined_sandboxes", "Sandboxes in quarantine, frozen or not yet.",
                   (double)fleet->quarantined.count);
    metrics_single(metrics, "refit_contained_sandboxes", "Sandboxes whose policy is narrowed for a CVE.",
                   (double)fleet->contained);
}

static void write_edges(Metrics *metrics, const Edges *edges) {
    uint64_t count = 0, relocating = 0;

    EDGES_FOREACH(edge, edges)
        count++;
    MAP_FOREACH(const Relocation, relocation, &edges->fleet->relocations)
        relocating += relocation->stage < RELOCATION_CLEARING;
    metrics_single(metrics, "refit_moving_sandboxes", "Sandboxes that are moving to another node.", (double)relocating);
    metrics_single(metrics, "refit_edges", "Edges that are in touch.", (double)count);

    metrics_family(metrics, "refit_edge_nodes", "Nodes that an edge is in touch with.");
    EDGES_FOREACH(edge, edges)
        METRICS_ADD(metrics, edge->card->nodes, "edge", edge->card->url);
    metrics_family(metrics, "refit_edge_tasks", "Commands, copies and connections that an edge carries.");
    EDGES_FOREACH(edge, edges)
        METRICS_ADD(metrics, edge->commands + edge->forwards, "edge", edge->card->url);
    metrics_family(metrics, "refit_edge_bytes_total", "Bytes that an edge has carried.");
    EDGES_FOREACH(edge, edges)
        METRICS_ADD(metrics, edge->card->bytes, "edge", edge->card->url);
}

static void write_tenants(Metrics *metrics, const Fleet *fleet) {
    metrics_family(metrics, "refit_tenant_quota", "A tenant's quota.");
    MAP_FOREACH(const Tenant, tenant, &fleet->tenants)
        for (QuotaKind kind = 0; kind <= QUOTA_IMAGES_MIB; kind++)
            METRICS_ADD(metrics, tenant->quota.of[kind], "tenant", tenant->name, "resource", quota_names[kind]);

    metrics_family(metrics, "refit_tenant_used", "What it has of that now.");
    MAP_FOREACH(const Tenant, tenant, &fleet->tenants)
        for (QuotaKind kind = 0; kind <= QUOTA_IMAGES_MIB; kind++)
            METRICS_ADD(metrics, tenant->used.of[kind], "tenant", tenant->name, "resource", quota_names[kind]);

    metrics_family(metrics, "refit_tenant_spent_money_total",
                   "What its sandboxes have spent, in the unit of the prices.");
    MAP_FOREACH(const Tenant, tenant, &fleet->tenants)
        METRICS_ADD(metrics, (double)tenant->spent.of[COST_MONEY] / BILLION, "tenant", tenant->name);

    metrics_single(metrics, "refit_over_limit_requests_total", "Requests that were refused for their caller's share.",
                   (double)load_refusals(fleet, NULL));
}

static void write_kernels(Metrics *metrics, const Census *census) {
    metrics_family(metrics, "refit_kernel_sandboxes", "Running sandboxes by kernel.");
    MAP_FOREACH(const Kernel, kernel, &census->fleet->kernels) {
        _cleanup_free_ char *digest = xasprintf(DIGEST_SHORT, kernel->digest);
        uint64_t count = 0;

        VECTOR_FOREACH(const Cohort, cohort, &census->rollup.cohorts)
            count += cohort->count > 0 && streq(cohort->kernel, kernel->digest) ? cohort->count : 0;
        if (count > 0)
            METRICS_ADD(metrics, count, "release", kernel->release, "kernel", digest);
    }
}

static void write_rollouts(Metrics *metrics, const Fleet *fleet, Clock now) {
    static const char *const families[][2] = {
        {"refit_rollout_active", "Whether the channel has a rollout under way."},
        {"refit_rollout_resting", "Whether that is soaking, paused, or outside its windows."},
        {"refit_rollout_sandboxes", "The sandboxes that the channel's latest rollout is about."},
        {"refit_rollout_moved_sandboxes", "Those of them that have moved."},
        {"refit_rollout_failures", "What counts against its failure budget."},
        {"refit_rollout_carried_sandboxes", "Its moves that kept the sandbox's processes."},
        {"refit_rollout_cold_sandboxes", "Its moves that drained the sandbox, and booted it cold."},
        {"refit_rollout_lost_sandboxes", "Its moves that saved the sandbox's processes, and could not restore them."},
    };
    static const Rollout none = {0};
    _cleanup_(map_done) Map latest = {0};

    VECTOR_FOREACH(const Rollout, rollout, &fleet->rollouts)
        map_put(&latest, rollout->channel, rollout);

    for (size_t i = 0; i < ELEMENTSOF(families); i++) {
        metrics_family(metrics, families[i][0], families[i][1]);
        MAP_FOREACH(const Channel, channel, &fleet->channels) {
            const Rollout *found = map_get(&latest, channel->name), *rollout = found ? found : &none;
            bool rests = channel->rollout && (rollout->is_paused || rollout->soak_until_usec > 0 ||
                                              (rollout->state != ROLLOUT_ROLLING_BACK &&
                                               windows_next_open(rollout->windows, now.realtime) > now.realtime));
            const uint64_t values[] = {channel->rollout != NULL, rests,
                                       rollout->total,           rollout->moved,
                                       rollout->failures,        rollout->carried,
                                       rollout->went_cold,       rollout->lost_processes};

            METRICS_ADD(metrics, values[i], "channel", channel->name);
        }
    }
}

static void write_sources(Metrics *metrics, const Api *api, Clock now) {
    const Fleet *fleet = api->fleet;

    metrics_family(metrics, "refit_feed_synced_timestamp_seconds", "When a feed was last fetched or uploaded.");
    MAP_FOREACH(const FeedSource, feed, &fleet->feeds)
        METRICS_ADD(metrics, (double)feed->synced_usec / USEC_PER_SEC, "feed", feed->name);
    metrics_family(metrics, "refit_feed_stale", "Whether its newest entry is too old, or its last sync failed.");
    MAP_FOREACH(const FeedSource, feed, &fleet->feeds)
        METRICS_ADD(metrics, feed_is_stale(feed->kind, feed->as_of_usec, now.realtime) || !isempty(feed->error), "feed",
                    feed->name);

    metrics_family(metrics, "refit_secret_unconfirmed_nodes", "Nodes that have not confirmed a secret's last change.");
    MAP_FOREACH(const Secret, secret, &fleet->secrets)
        METRICS_ADD(metrics, secret->holdings.count - secret->confirmed, "secret", secret->name);

    metrics_family(metrics, "refit_secret_unrevoked_keys",
                   "A secret's earlier keys that are not known to be revoked at their provider.");
    MAP_FOREACH(const Secret, secret, &fleet->secrets)
        METRICS_ADD(metrics, secret_count_unrevoked(secret), "secret", secret->name);

    metrics_family(metrics, "refit_alarm_last_timestamp_seconds",
                   "When an alarm of this kind was last raised; 0 for never.");
    for (size_t kind = 0; alarm_kind_names[kind]; kind++) {
        usec_t last = 0;

        MAP_FOREACH(const Alarm, alarm, &fleet->alarms)
            last = alarm->kind == kind && !alarm->is_drill ? MAX(last, alarm->last_usec) : last;
        METRICS_ADD(metrics, (double)last / USEC_PER_SEC, "kind", alarm_kind_names[kind]);
    }

    metrics_family(metrics, "refit_webhook_failing", "Whether a webhook's last delivery failed.");
    VECTOR_FOREACH(const Webhook, webhook, &api->webhooks->all)
        METRICS_ADD(metrics, webhook->failures > 0, "webhook", webhook->settings->name);
}

/* With no verdicts there is still a fleet to show. */
static int summarise(BackgroundJob *job) {
    Scrape *scrape = (Scrape *)job;
    _cleanup_(fixes_done) Fixes fixes = {0};

    if (study_gather_verdicts(&scrape->base) < 0)
        return 0;

    fixes = fixes_find(&scrape->base.study, NULL);
    for (Priority priority = 0; priority <= ANY_PRIORITY; priority++)
        scrape->summaries[priority] = summary_describe(&scrape->base.study, &fixes, priority);
    return 0;
}

static int finish(BackgroundJob *job) {
    _cleanup_(metrics_done) Metrics metrics = METRICS_INIT;
    Scrape *scrape = (Scrape *)job;
    const Api *api = job->request->api;
    Clock now = clock_now();

    metrics_family(&metrics, "refit_coordinator_build_info", "The coordinator's version.");
    METRICS_ADD(&metrics, 1, "version", REFIT_VERSION);
    write_fleet(&metrics, api->fleet, now);
    write_edges(&metrics, api->edges);
    write_tenants(&metrics, api->fleet);
    write_kernels(&metrics, api->census);
    write_rollouts(&metrics, api->fleet, now);
    write_sources(&metrics, api, now);
    write_figures(&metrics, scrape->summaries);

    ARRAY_FOREACH(summary, scrape->summaries, ELEMENTSOF(scrape->summaries))
        json_decref(*summary);
    return request_reply_text(job->request, METRICS_CONTENT_TYPE, xstrdup(buffer_text(&metrics.text)));
}

static int show_metrics(Request *request) {
    Scrape scrape = {0};
    int r = study_read(request, GRAIN_COARSE, summarise, &scrape.base);

    scrape.base.job.finish = finish;
    return r < 0 ? r : job_submit(xmemdup(&scrape, sizeof(scrape)));
}

const Route metrics_routes[] = {
    {"GET", "/metrics", MAY_READ_FLEET, show_metrics, .is_bulk = true},
    {0},
};
