/* What serves previews: its listener, its visits, and the permits that it knows. */
#pragma once

#include "lib/base/turnstile.h"
#include "lib/edge/preview-settings.h"
#include "lib/edge/tasks.h"

#define PREVIEW_LABEL_LENGTH 32
#define PREVIEW_VISITS_MAX 4096
#define PREVIEW_STRANGERS_MAX 512

typedef struct Previews {
    /* Set by the caller. */
    sd_event *event;
    Tasks *tasks;
    PreviewSettings *settings;
    Callback on_question; /* a visit waits for the coordinator's word */
    void *userdata;

    /* May be NULL. It takes each new connection, and gives those for previews to previews_take_connection(). */
    void (*sort_connection)(int fd, void *sorter);
    void *sorter;

    TlsIdentity identity;
    gnutls_certificate_credentials_t credentials; /* NULL until it listens */
    Turnstile turnstile;
    Strangers strangers;
    Vector visits;
    Map known; /* by label */
    Watch tick;
} Previews;
