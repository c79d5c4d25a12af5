/* Keeps a URL that someone else chose away from this host and its networks. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/vector.h"

/* Whether it is a host's name or address, with or without a port: "feeds.example.com", "10.0.0.5:8080", "[::1]". */
bool inner_host_is_valid(const char *text);

/* Passes a URL whose host is among `allowed`, or has only public addresses. For the second, `ret_pin` is an entry for
 * CURLOPT_RESOLVE with those addresses, so that a second answer from DNS cannot replace them. It may be NULL. */
int inner_hosts_check(const Vector *allowed, const char *url, char **ret_pin, Error *error);
