/* The guests' resolver. It answers from the policy alone, and forwards nothing. */
#pragma once

#include "node-agent/gateway/filter/sandbox.h"

#define QUERY_SIZE_MAX 1232

/* What the sandbox's two DNS listeners do. */
void dns_serve_udp(Handler *handler, uint32_t events);
void dns_serve_tcp(Handler *handler, uint32_t events);

/* Closes the TCP clients that have been idle since `time`. */
void dns_drop_clients(FilteredSandbox *sandbox, usec_t time);
