/* Takes what nodes send: heartbeats, reports, traffic and replies. */
#pragma once

#include "coordinator/link/hub.h"

/* What one node may ask of the coordinator, after a burst of five seconds' worth. */
#define NODE_READING_MSEC_PER_SECOND 250
#define NODE_WORK_PER_SECOND 5000
#define NODE_TRAFFIC_LINES_PER_SECOND 2000

/* `userdata` is the hub. */
void inbox_take_message(const PortMessage *packed, void *userdata);

/* How often each node is to send one. */
usec_t inbox_choose_heartbeat(const Hub *hub);
