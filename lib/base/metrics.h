/* Prometheus's text format. */
#pragma once

#include "lib/base/buffer.h"

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

typedef struct Metrics {
    Buffer text;
    const char *name; /* of the family that is being written */
} Metrics;

#define METRICS_INIT ((Metrics){.text = BUFFER(64 * MIB)})

/* Begins a family. A name that ends in _total is a counter's, and any other a gauge's. */
void metrics_family(Metrics *metrics, const char *name, const char *help);

/* `labels` has names and values in turn, and ends with NULL. */
void metrics_add(Metrics *metrics, double value, const char *const *labels);
#define METRICS_ADD(metrics, value, ...) \
    metrics_add((metrics), (double)(value), (const char *const[]){__VA_ARGS__, NULL})

/* A family of one. */
void metrics_single(Metrics *metrics, const char *name, const char *help, double value);

void metrics_done(Metrics *metrics);
