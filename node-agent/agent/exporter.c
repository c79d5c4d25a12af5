#include "node-agent/agent/exporter.h"

#include "lib/base/metrics.h"
#include "lib/base/text.h"
#include "node-agent/agent/sandbox/spares.h"

/* Few enough that its clients cannot use up the agent's descriptors. */
#define CONNECTIONS_MAX 32

static void write_sandboxes(Metrics *metrics, const Reconciler *reconciler) {
    const Host *host = &reconciler->host;
    uint64_t phases[PHASE_COUNT] = {0};

    MAP_FOREACH(const Sandbox, sandbox, &reconciler->sandboxes)
        phases[sandbox->journal.phase]++;

    metrics_family(metrics, "refit_agent_sandboxes", "This node's sandboxes by phase.");
    for (Phase phase = 0; phase < PHASE_COUNT; phase++)
        METRICS_ADD(metrics, phases[phase], "phase", phase_names[phase]);

    metrics_family(metrics, "refit_agent_moves_total", "Boots, reboots and kernel swaps that have ended.");
    METRICS_ADD(metrics, host->moves[false], "result", "failed");
    METRICS_ADD(metrics, host->moves[true], "result", "ok");

    metrics_single(metrics, "refit_agent_spare_vms", "Spare VMs that are booted and waiting.",
                   (double)spares_ready(host));
    metrics_single(metrics, "refit_agent_memory_used_bytes", "The memory of its VMs.",
                   (double)(vms_memory_mib(&host->vms) * MIB));
    metrics_single(metrics, "refit_agent_memory_offered_bytes", "The memory that it offers.",
                   (double)host->config->memory_bytes);
}

static void write_network(Metrics *metrics, const Reconciler *reconciler) {
    metrics_family(metrics, "refit_agent_gateway_up", "Whether each of the gateway's processes runs with no problem.");
    METRICS_ADD(metrics, isempty(reconciler->filter.child.problem.message), "process", "filter");
    METRICS_ADD(metrics, isempty(reconciler->broker.child.problem.message), "process", "broker");

    metrics_family(metrics, "refit_agent_egress_decisions_total",
                   "Lookups and connections that the gateway has reported.");
    for (Outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        METRICS_ADD(metrics, reconciler->decisions[outcome], "outcome", outcome_names[outcome]);

    metrics_family(metrics, "refit_agent_egress_bytes_total", "What guests have sent and received through it.");
    METRICS_ADD(metrics, reconciler->bytes_sent, "direction", "sent");
    METRICS_ADD(metrics, reconciler->bytes_received, "direction", "received");
}

static void on_headers(HttpRequest *request, void *userdata) {
    _cleanup_(metrics_done) Metrics metrics = METRICS_INIT;
    const Uplink *uplink = ((const Exporter *)userdata)->uplink;

    if (!streq(http_method(request), "GET") || !streq(http_path(request), "/metrics")) {
        http_respond(request, 404, "text/plain", "There is only GET /metrics here.\n");
        return;
    }

    metrics_family(&metrics, "refit_agent_build_info", "The agent's version.");
    METRICS_ADD(&metrics, 1, "version", REFIT_VERSION);
    metrics_single(&metrics, "refit_agent_in_touch", "Whether it hears the coordinator.", uplink->in_touch);
    write_sandboxes(&metrics, uplink->reconciler);
    write_network(&metrics, uplink->reconciler);
    http_respond(request, 200, METRICS_CONTENT_TYPE, buffer_text(&metrics.text));
}

int exporter_start(Exporter *exporter, sd_event *event, const Address *address, const Uplink *uplink, Error *error) {
    int listen_fd = address_listen(address, error);

    *exporter = (Exporter){.server = {.on_headers = on_headers,
                                      .userdata = exporter,
                                      .connections_max = CONNECTIONS_MAX,
                                      .strangers_max = CONNECTIONS_MAX / 2},
                           .uplink = uplink};
    if (listen_fd < 0)
        return listen_fd;
    return http_server_start(&exporter->server, event, listen_fd, error);
}
