/* Answers a request whose head is too long in the server's own words.
 *
 * libmicrohttpd sends a page of HTML once a head has filled its buffer, and has no hook for that. So this counts what a
 * TLS session reads while a head is awaited, and answers first. It is private to http-server.c. */
#pragma once

#include <microhttpd.h>
#include <stdbool.h>

/* For MHD_OPTION_NOTIFY_CONNECTION, with the JSON to answer with. If that is NULL, it guards nothing. */
void head_guard_follow_connection(void *reply, struct MHD_Connection *connection, void **context,
                                  enum MHD_ConnectionNotificationCode code);

/* A head has arrived whole. False if it is too long all the same, and then the caller answers. */
bool head_guard_end_head(struct MHD_Connection *connection);
void head_guard_expect_head(struct MHD_Connection *connection);
