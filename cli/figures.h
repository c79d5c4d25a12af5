/* What `refit coverage` and `refit latency` share. */
#pragma once

#include "cli/remote.h"

#define PERIOD_OPTIONS                                                                                              \
    {"from", "DATE", "The period's start; also a time ago, such as 30d (default: the fleet's first sandbox)"},      \
        {"to", "DATE", "Its end, at which the fleet is looked at (default: now)"},                                  \
        {"clock", "START", "Count from upstream (the first fix anywhere; the default), branch or disclosure"},      \
        {"channel", "NAME", "Count only this channel's sandboxes"},                                                 \
        {"selector", "LABELS", "Count only those with these reporting labels, as in team=search", .letter = 'l'}, { \
        "csv", NULL, "Print CSV"                                                                                    \
    }

/* Passes on the options that were given. */
int figures_fetch(Invocation *invocation, const char *prefix, const char *id, json_t **ret);

/* The period, and the feeds' revisions. */
void print_basis(const json_t *reply);

/* So that each row of an export says what it rests on. */
void add_basis_to_rows(const json_t *reply, json_t *rows);

/* From the start of a CVE's clock. */
char *format_since(const json_t *cve, usec_t time);
