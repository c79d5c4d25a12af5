/* A sandbox's decisions and bytes since they were last collected, with repeats folded. */
#pragma once

#include "node-agent/gateway/filter/sandbox.h"

typedef struct Amounts {
    uint64_t count, bytes_sent, bytes_received;
} Amounts;

/* A port of ANY_PORT is a lookup. */
void tally_add(FilteredSandbox *sandbox, const char *host, uint16_t port, Ruling ruling, Amounts amounts);

/* Keeps them if the agent has no room now. */
void tally_send(FilteredSandbox *sandbox, int fd);

void tally_done(FilteredSandbox *sandbox);
