#include "coordinator/fleet/traffic.h"

#include "coordinator/fleet/detection.h"
#include "lib/base/text.h"
#include "lib/link/link.h"

#define AMOUNT_MAX (UINT64_C(1) << 62)

static int compare_ages(const void *a, const void *b) {
    return CMP(((const TrafficEntry *)a)->last_usec, ((const TrafficEntry *)b)->last_usec);
}

/* A fifth at a time, so that the search is seldom made. `sandbox` is NULL for the whole log. */
static void forget_oldest(Fleet *fleet, const Sandbox *sandbox, size_t limit) {
    _cleanup_vector_ Vector entries = {0};
    size_t excess;

    MAP_FOREACH(TrafficEntry, entry, &fleet->traffic)
        if (!sandbox || startswith(entry->id, sandbox->id))
            vector_push(&entries, entry);

    excess = entries.count - MIN(entries.count, limit / 5 * 4);
    vector_sort(&entries, compare_ages);
    for (size_t i = 0; i < excess; i++)
        fleet_delete(fleet, RECORD_TRAFFIC, entries.items[i]);
}

static void take_line(Fleet *fleet, Sandbox *sandbox, const TrafficLine *line, usec_t now) {
    _cleanup_free_ char *id = text_disarm(xasprintf("%s %s %s %u %u %s", sandbox->id, sandbox->settings.profile->policy,
                                                    line->host, line->port, line->outcome, line->rule));
    TrafficEntry *entry = map_get(&fleet->traffic, id);

    if (!entry) {
        entry = new0(TrafficEntry);
        *entry = (TrafficEntry){
            .id = TAKE_PTR(id),
            .sandbox = xstrdup(sandbox->name),
            .owner = xstrdup(sandbox_owner(sandbox)),
            .policy = xstrdup(sandbox->settings.profile->policy),
            .host = text_disarm(xstrdup(line->host)),
            .port = line->port,
            .outcome = (Outcome)line->outcome,
            .rule = text_disarm(xstrdup(line->rule)),
            .first_usec = now,
        };
        fleet_index(fleet, RECORD_TRAFFIC, entry, NULL);
    }

    entry->count = MIN(entry->count + MIN(line->count, AMOUNT_MAX), AMOUNT_MAX);
    entry->bytes_sent = MIN(entry->bytes_sent + MIN(line->bytes_sent, AMOUNT_MAX), AMOUNT_MAX);
    entry->bytes_received = MIN(entry->bytes_received + MIN(line->bytes_received, AMOUNT_MAX), AMOUNT_MAX);
    entry->last_usec = now;
    fleet_save(fleet, RECORD_TRAFFIC, entry);
}

int traffic_take(Fleet *fleet, const Node *node, const Traffic *traffic, bool is_logged, usec_t now, Error *error) {
    Sandbox *sandbox = map_get(&node->sandboxes, traffic->sandbox);
    bool is_sane = traffic->n_lines <= TRAFFIC_LINES_MAX;

    for (size_t i = 0; is_sane && i < traffic->n_lines; i++) {
        const TrafficLine *line = traffic->lines[i];

        is_sane = !isempty(line->host) && strlen(line->host) < HOST_NAME_SIZE && !isempty(line->rule) &&
                  strlen(line->rule) <= TRAFFIC_RULE_LENGTH_MAX && line->port <= UINT16_MAX &&
                  line->outcome < OUTCOME_COUNT;
    }
    if (!is_sane)
        return error_set(error, -EBADMSG, "its report of traffic is out of bounds");

    for (size_t i = 0; sandbox && is_logged && i < traffic->n_lines; i++)
        take_line(fleet, sandbox, traffic->lines[i], now);
    if (sandbox)
        detect_in_traffic(fleet, sandbox, traffic, now);

    if (sandbox && sandbox->traffic_count > TRAFFIC_PER_SANDBOX_MAX)
        forget_oldest(fleet, sandbox, TRAFFIC_PER_SANDBOX_MAX);
    if (fleet->traffic.count > TRAFFIC_IN_ALL_MAX)
        forget_oldest(fleet, NULL, TRAFFIC_IN_ALL_MAX);
    return 0;
}
