/* Answers the coordinator's one-off questions: for what a frozen sandbox left behind, and for a drill. */
#pragma once

#include "node-agent/agent/decoy-servers.h"
#include "node-agent/agent/reconciler.h"

typedef struct Questions {
    /* Set by the caller. */
    sd_event *event;
    Reconciler *reconciler;
    void (*send_answer)(const NodeReply *answer, void *userdata);
    void *userdata;
    Worker *worker; /* its own, so that evidence never waits behind a download */

    Decoys decoys;
    Vm *probe; /* NULL unless one runs */
    uint64_t probe_question;
    usec_t probe_deadline_usec;
    Watch probe_watch;
} Questions;

/* Each is answered once, now or later. */
void questions_take(Questions *questions, const NodeRequest *question);
