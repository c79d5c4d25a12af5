/* A question about the fleet's past, which the advisor's thread answers. */
#pragma once

#include "coordinator/api/api.h"
#include "coordinator/coverage/fixes.h"

#define QUESTION_PARAMETERS "clock", "channel", "selector", "from", "to"

typedef struct Question {
    Errand errand;
    Study study;
    Scope scope;
    json_t *feeds;
    uint64_t frozen; /* sandboxes, now */
} Question;

/* Reads QUESTION_PARAMETERS, and copies the history. The errand's release frees that. */
int question_read(Request *request, int (*answer)(Errand *), Question *question);

/* The rest is for the advisor's thread. */
int question_gather_verdicts(Question *question);

/* Adds what the figures rest on: the period, the feeds' revisions, and warnings if there are verdicts. */
void question_add_basis(const Question *question, json_t *reply);
