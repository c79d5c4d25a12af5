#include "coordinator/fleet/traffic.h"

#include "coordinator/fleet/detection.h"
#include "coordinator/fleet/usage.h"
#include "lib/base/text.h"
#include "lib/link/link.h"

#define AMOUNT_MAX (UINT64_C(1) << 62)
#define CANDIDATES 8

static int compare_ages(const void *a, const void *b) {
    return CMP(((const TrafficEntry *)a)->last_usec, ((const TrafficEntry *)b)->last_usec);
}

/* A fifth at a time, so that the search is seldom made. */
static void trim_sandbox(Fleet *fleet, const Sandbox *sandbox) {
    _cleanup_vector_ Vector entries = {0};

    MAP_FOREACH(TrafficEntry, entry, &fleet->traffic)
        if (startswith(entry->id, sandbox->id))
            vector_push(&entries, entry);

    vector_sort(&entries, compare_ages);
    for (size_t i = 0; i < howmany(entries.count, 5); i++)
        fleet_delete(fleet, RECORD_TRAFFIC, entries.items[i]);
}

/* Only owners with at least an even share lose lines, so that one cannot push out another's. */
static TrafficShare *find_large_share(Fleet *fleet) {
    const Map *shares = &fleet->traffic_shares;

    for (;; fleet->traffic_cursor++) {
        TrafficShare *share = shares->entries[fleet->traffic_cursor % shares->count].value;

        if (share->lines.count * shares->count >= fleet->traffic.count)
            return share;
    }
}

/* The oldest of the next few, since sorting them all would hold up the loop. */
static void forget_old_line(Fleet *fleet) {
    TrafficShare *share = find_large_share(fleet);
    TrafficEntry *oldest = NULL;

    for (size_t i = 0; i < CANDIDATES; i++) {
        TrafficEntry *entry = share->lines.entries[share->cursor++ % share->lines.count].value;

        oldest = !oldest || entry->last_usec < oldest->last_usec ? entry : oldest;
    }

    fleet->traffic_cursor++;
    fleet_delete(fleet, RECORD_TRAFFIC, oldest);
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

    for (size_t i = 0; sandbox && i < traffic->n_lines; i++) {
        const TrafficLine *line = traffic->lines[i];

        usage_add_traffic(fleet, sandbox_tenant(sandbox), line->bytes_sent, line->bytes_received);
        if (is_logged)
            take_line(fleet, sandbox, line, now);
    }
    if (sandbox)
        detect_in_traffic(fleet, sandbox, traffic, now);

    if (sandbox && sandbox->traffic_count > TRAFFIC_PER_SANDBOX_MAX)
        trim_sandbox(fleet, sandbox);
    while (fleet->traffic.count > TRAFFIC_IN_ALL_MAX)
        forget_old_line(fleet);
    return 0;
}
