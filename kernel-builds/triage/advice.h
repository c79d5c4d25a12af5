/* Compares the maintained branches for one configuration.
 *
 * Each is judged at its newest release that the records know, as if it compiled the same code as the subject. So the
 * figures are estimates, made alike for every branch. */
#pragma once

#include "kernel-builds/triage/verdict.h"

int advise(const Knowledge *knowledge, const Subject *subject, const Judgements *judgements, usec_t now, json_t **ret,
           Error *error);
