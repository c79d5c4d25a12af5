/* What a VMM's process takes of the host, by the host's own count. A guest can say nothing about it. */
#pragma once

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "proto/link.pb-c.h"

typedef struct GaugeSample {
    usec_t time_usec, cpu_usec;
} GaugeSample;

typedef struct Gauge {
    uint64_t pid;
    GaugeSample older, newer;
} Gauge;

void gauge_start(Gauge *gauge, int process_fd);

/* Call it about once a second. */
void gauge_tick(Gauge *gauge);

/* Fills in all but the disk. */
int gauge_read(const Gauge *gauge, HostUse *use, Error *error);
