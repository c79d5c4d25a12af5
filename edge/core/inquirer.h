/* Asks the coordinator: every second about all that this edge carries, and at once for a new task.
 *
 * One question is on its way at a time, and what comes up meanwhile goes into the next. So the counts in each are
 * exact. */
#pragma once

#include "edge/core/config.h"
#include "edge/core/nodes.h"
#include "lib/base/worker.h"
#include "lib/client/api-client.h"
#include "lib/edge/question.h"

#define APPLICATIONS_WAITING_MAX 4096

/* Its permit says -ENOTCONN if the coordinator could not be asked. */
typedef void (*PermitCallback)(const Permit *permit, void *userdata);

typedef struct Inquirer {
    /* Set by the caller. */
    const EdgeConfig *config;
    Tasks *tasks;
    Previews *previews;
    const Nodes *nodes;
    EdgeCard card;

    ApiClient api;
    HttpSession session;
    Worker *worker;
    Vector waiting; /* applications */
    Vector signals;
    Watch timer;
    bool is_asking, is_wanted;
    usec_t whole_usec; /* when it last asked about everything */
    char complaint[ERROR_MESSAGE_SIZE];
} Inquirer;

int inquirer_read_token(Inquirer *inquirer, Error *error);
void inquirer_start(Inquirer *inquirer, sd_event *event);

/* It never calls back before it returns. */
int inquirer_apply(Inquirer *inquirer, const Application *application, PermitCallback on_permit, void *userdata,
                   Error *error);

void inquirer_note_signal(Inquirer *inquirer, const Task *task, unsigned number);
void inquirer_ask_soon(void *inquirer);
