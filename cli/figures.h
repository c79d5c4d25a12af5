/* What `refit coverage` and `refit latency` share. */
#pragma once

#include "cli/remote.h"

#define PERIOD_OPTIONS                                                                                              \
    {"from", "DATE", "The period's start; also a time ago, such as 30d (default: the fleet's first sandbox)"},      \
        {"to", "DATE", "Its end, at which the fleet is looked at (default: now)"},                                  \
        {"clock", "START", "Count from upstream (the first fix anywhere; the default), branch or disclosure"},      \
        {"tenant", "NAME", "Count only this tenant's sandboxes"},                                                   \
        {"channel", "NAME", "Count only this channel's sandboxes"},                                                 \
        {"selector", "LABELS", "Count only those with these reporting labels, as in team=search", .letter = 'l'}, { \
        "csv", NULL, "Print CSV"                                                                                    \
    }

/* Fetches `prefix` and `id` with the period and the filters that were given as options, and prints any warnings. */
int figures_fetch(Invocation *invocation, const char *prefix, const char *id, json_t **ret);

/* The period, and the feeds' revisions. */
void print_period_and_feeds(const json_t *reply);

/* Adds those to each row of an export, so that a row can be read by itself. */
void add_period_and_feeds(const json_t *reply, json_t *rows);

/* The time from the start of a CVE's clock until `time`. */
char *format_since(const json_t *cve, usec_t time);

/* One line, from an object with a count for each remedy. */
void print_remedy_counts(const char *heading, const json_t *by_remedy);

/* The CVEs and the sandboxes of a latency summary, by remedy. `summary` may be NULL. */
void print_exposure_by_remedy(const json_t *summary);
