/* One connection to a preview: TLS on one side, and a task on the other. */
#pragma once

#include "lib/edge/preview-heads.h"
#include "lib/edge/preview-server.h"

typedef enum VisitStage {
    VISIT_SHAKING_HANDS,
    VISIT_READING_HEAD,
    VISIT_AWAITING_PERMIT,
    VISIT_RELAYING,
    VISIT_CLOSING,   /* until all of `out` has left */
    VISIT_LINGERING, /* until the client has closed its side, so that a reset does not overtake the response */
    VISIT_BROKEN,
} VisitStage;

typedef struct Visit {
    Previews *previews;
    void (*on_head)(struct Visit *visit);
    int fd;
    gnutls_session_t tls;
    Watch io, turn;
    VisitStage stage;
    usec_t since_usec; /* in that stage, or since the client last took something */

    char *label; /* as proto/edge.proto has it */
    PreviewRequest request;
    Task *task;

    Buffer in, out;
    Buffer response; /* the start of the guest's, until its head is whole */
    bool has_response;
} Visit;

/* Takes `fd`. `on_head` is called once the visit awaits a permit. */
void visit_open(Previews *previews, int fd, void (*on_head)(Visit *visit));

/* Judges it by the preview's permit, and connects it. */
void visit_take_permit(Visit *visit, const PreviewPermit *permit);

/* For one that has waited too long. It may free it. */
void visit_check_time(Visit *visit, usec_t now);
