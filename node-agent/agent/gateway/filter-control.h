/* Keeps the gateway's filter in step with the sandboxes: which VM's sockets it holds for each, under which policy. It
 * compares and converges as the reconciler does, so a filter that was restarted needs no special case. */
#pragma once

#include "lib/base/digest.h"
#include "lib/base/map.h"
#include "lib/base/worker.h"
#include "node-agent/agent/gateway/child.h"
#include "proto/filter.pb-c.h"
#include "proto/message.h"

typedef struct FilterControl {
    /* Set by the caller, with the child's event and root half. */
    Child child;
    int handoff_fd;
    const char *resolvers;
    ParentProxy *proxy; /* may be NULL */
    Callback on_change;
    void (*on_traffic)(const Traffic *traffic, void *userdata);
    void *userdata;

    Worker *worker;  /* for the policies' files, in order */
    Map attachments; /* by sandbox id */
    size_t checked;
    usec_t collected_usec, span_usec; /* when traffic was last asked for, and how long after the time before */
} FilterControl;

/* Removes what it had kept for any sandbox that is not among `sandboxes`, which are by id. */
int filter_control_start(FilterControl *filter, const Map *sandboxes, Error *error);

/* A sandbox's last policy is kept on disk, so that it holds while the coordinator is away. `text` may be "". */
void filter_control_set_policy(FilterControl *filter, const char *sandbox, const char *text);
const char *filter_control_policy(FilterControl *filter, const char *sandbox);

/* `vm` is the id of the one that has the sandbox's disk, or "". `brokered` holds each NAME:PORT that is
 * the broker's. */
void filter_control_follow(FilterControl *filter, const char *sandbox, const char *vm, const Vector *brokered);

/* For a fork that has had no VM yet. Its processes remember the addresses that stood in for their original's names. */
void filter_control_inherit(const char *sandbox, const char *original);

/* The same for one that moves to another node: the file of those names, which is empty if there is none. */
int stand_in_names_read(const char *sandbox, Buffer *ret, Error *error);
int stand_in_names_write(const char *sandbox, ProtobufCBinaryData names, Error *error);
bool stand_in_names_are_sane(ProtobufCBinaryData names);

/* For a sandbox that has been removed. */
void filter_control_forget(FilterControl *filter, const char *sandbox);

/* Call it about once a second. Traffic adds up in the filter until `traffic_is_wanted`. */
void filter_control_tick(FilterControl *filter, bool traffic_is_wanted);
