#include "node-agent/gateway/filter/tally.h"

#include <stdio.h>

#include "lib/base/text.h"
#include "lib/link/link.h"
#include "node-agent/protocol/decoy.h"

typedef struct Tally {
    TrafficLine line;
    char key[];
} Tally;

/* Past the limit, new lines fold into one for each outcome. The decoy's line never does, so that a flood cannot hide
 * it. */
void tally_add(FilteredSandbox *sandbox, const char *host, uint16_t port, Ruling ruling, Amounts amounts) {
    char key[HOST_NAME_SIZE + TRAFFIC_RULE_LENGTH_MAX + 16];
    Tally *tally;

    snprintf(key, sizeof(key), "%s %u %d %s", host, port, ruling.outcome, ruling.rule);
    tally = map_get(&sandbox->tallies, key);

    if (!tally && sandbox->tallies.count >= TRAFFIC_LINES_MAX - OUTCOME_COUNT - 1 &&
        !streq(host, TRAFFIC_OTHER_HOSTS) && !streq(ruling.rule, DECOY_RULE)) {
        tally_add(sandbox, TRAFFIC_OTHER_HOSTS, ANY_PORT,
                  (Ruling){.outcome = ruling.outcome, .rule = "too many to list"}, amounts);
        return;
    }
    if (!tally) {
        tally = xcalloc(1, sizeof(Tally) + strlen(key) + 1);
        traffic_line__init(&tally->line);
        tally->line.host = xstrdup(host);
        tally->line.port = port;
        tally->line.outcome = ruling.outcome;
        tally->line.rule = xstrndup(ruling.rule, TRAFFIC_RULE_LENGTH_MAX);
        map_put(&sandbox->tallies, memcpy(tally->key, key, strlen(key) + 1), tally);
    }

    tally->line.count += amounts.count;
    tally->line.bytes_sent += amounts.bytes_sent;
    tally->line.bytes_received += amounts.bytes_received;
}

void tally_send(FilteredSandbox *sandbox, int fd) {
    FromFilter message = FROM_FILTER__INIT;
    _cleanup_vector_ Vector lines = {0};
    Traffic traffic = TRAFFIC__INIT;

    MAP_FOREACH(Tally, tally, &sandbox->tallies)
        vector_push(&lines, &tally->line);

    traffic.sandbox = sandbox->id.hex;
    traffic.lines = (TrafficLine **)lines.items;
    traffic.n_lines = lines.count;
    message.traffic = &traffic;
    if (lines.count > 0 && gateway_send(fd, &message, NULL) >= 0)
        tally_done(sandbox);
}

void tally_done(FilteredSandbox *sandbox) {
    MAP_FOREACH(Tally, tally, &sandbox->tallies) {
        free(tally->line.host);
        free(tally->line.rule);
        free(tally);
    }
    map_done(&sandbox->tallies);
}
