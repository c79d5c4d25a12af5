/* Reads the disk or the console of a sandbox in quarantine from its node, a piece at a time. */
#pragma once

#include "coordinator/link/node-requests.h"

/* `exhibit` is "disk" or "console". The outcome is a NodeReply. */
int exhibit_read(NodeRequests *requests, Sandbox *sandbox, const char *exhibit, uint64_t offset, PendingCall *call);
