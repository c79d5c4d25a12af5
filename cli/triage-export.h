/* A triage report for other tools. */
#pragma once

#include "lib/base/json.h"

void print_triage_csv(const json_t *report);

/* OpenVEX 0.2.0. It needs at least one CVE. */
int print_openvex(const json_t *report, usec_t now, Error *error);
