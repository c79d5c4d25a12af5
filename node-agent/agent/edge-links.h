/* The node's connections to edges, and which of them, or the coordinator, each task's replies go to.
 *
 * An edge is believed in nothing: each of its requests needs a ticket that the coordinator has signed. */
#pragma once

#include "lib/base/loop.h"
#include "lib/base/map.h"
#include "lib/link/ticket.h"

typedef struct EdgeLinks {
    /* Set by the caller. */
    sd_event *event;
    const LinkKey *secret;
    void (*on_relay)(const Relay *relay, void *userdata);
    void (*on_parcel)(const Parcel *parcel, void *userdata);
    bool (*send_to_coordinator)(const Relay *relay, void *userdata);
    Callback on_change; /* in which edges it is in touch with */
    void *userdata;

    Map links;  /* by key */
    Map routes; /* by sandbox and task */
    uint64_t digest;
    uint8_t ticket_key[crypto_sign_PUBLICKEYBYTES];
    usec_t clock_offset_usec; /* the coordinator's clock, less this host's monotonic one */
    Watch tick;
} EdgeLinks;

void edge_links_start(EdgeLinks *edges);
void edge_links_take_list(EdgeLinks *edges, const EdgeList *list);

/* After the node's key has changed. */
void edge_links_redial(EdgeLinks *edges);

void edge_links_describe(const EdgeLinks *edges, Heartbeat *heartbeat);

/* For a request that the coordinator itself has sent. */
void edge_links_take_own_relay(EdgeLinks *edges, const Relay *relay);

/* To whoever last attached to the task. */
bool edge_links_send_reply(EdgeLinks *edges, const Relay *relay);

bool edge_links_send_parcel(EdgeLinks *edges, const char *edge, const Parcel *parcel);
