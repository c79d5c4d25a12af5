/* Answers a request whose head is too long in the server's own words.
 *
 * libmicrohttpd sends a page of HTML once a head has filled its buffer, and has no hook for that. So this counts what a
 * TLS session reads while a head is awaited, and answers first. It is private to http-server.c. */
#pragma once

#include <microhttpd.h>
#include <stdbool.h>

typedef struct HeadGuard HeadGuard;

/* `reply` is the JSON to answer with. The caller frees the guard. The other two take NULL for it. */
HeadGuard *head_guard_new(struct MHD_Connection *connection, size_t head_size_max, const char *reply);

/* A head has arrived whole. False if it is too long all the same, and then the caller answers. */
bool head_guard_end_head(HeadGuard *guard, struct MHD_Connection *connection);
void head_guard_expect_head(HeadGuard *guard);
