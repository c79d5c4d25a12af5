/* What the routes about the fleet's past have in common: their parameters, and a copy of the history for the advisor's
 * thread. */
#pragma once

#include "coordinator/api/job.h"
#include "coordinator/coverage/fixes.h"
#include "coordinator/coverage/history.h"

#define STUDY_PARAMETERS "clock", "tenant", "channel", "selector", "from", "to"

typedef struct StudyJob {
    BackgroundJob job;
    Study study;
    Scope scope;
    json_t *feeds;
    uint64_t frozen; /* sandboxes, now */
} StudyJob;

/* Reads STUDY_PARAMETERS, and copies the history, in a finer grain if they need it. The job's release frees that. */
int study_read(Request *request, Grain grain, int (*answer)(BackgroundJob *), StudyJob *asked);
void study_release(BackgroundJob *job);

/* The rest is for the advisor's thread. */
int study_gather_verdicts(StudyJob *asked);

/* Adds what the figures rest on: the period, the feeds' revisions, and warnings if there are verdicts. */
void study_add_basis(const StudyJob *asked, json_t *reply);
