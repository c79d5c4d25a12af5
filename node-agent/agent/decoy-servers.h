/* The servers that a drill aims at, on this host's loopback. What they count is what really got through. */
#pragma once

#include "lib/base/digest.h"
#include "lib/base/http-server.h"
#include "proto/link.pb-c.h"

typedef enum DecoyKind {
    DECOY_WEB,      /* the drill's policy allows it, under one name */
    DECOY_CLOSED,   /* no rule allows its address */
    DECOY_PROVIDER, /* it takes the drill's secret over TLS, and is careless enough to repeat it */
    DECOY_COUNT,
} DecoyKind;

typedef struct Decoys {
    HttpServer servers[DECOY_COUNT];
    TlsIdentity identity;
    DecoyReport report;
    Digest last_key;
    Watch expiry;
} Decoys;

/* They replace any that run, and stop by themselves after a drill's longest time. */
int decoys_start(Decoys *decoys, sd_event *event, Error *error);
void decoys_stop(Decoys *decoys);
