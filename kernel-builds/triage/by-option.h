/* Which config options keep the most CVEs open. */
#pragma once

#include "kernel-builds/triage/verdict.h"

/* A list of {"option", "open", "urgent", "cves"}, those that close the most first: the open CVEs that would be
 * `not-built` with that one option off, and how many of them are not routine. An option that a sandbox needs is never
 * among them. */
int rank_options(const Knowledge *knowledge, const Judgements *judgements, const Subject *subject, json_t **ret,
                 Error *error);
