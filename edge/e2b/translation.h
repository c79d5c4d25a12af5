/* A sandbox's settings, from E2B's words to Refit's and back. These are pure. */
#pragma once

#include "lib/base/document.h"

/* The SDKs choose their features by it. */
#define DAEMON_VERSION "0.6.4"

#define E2B_LIFETIME_USEC_MAX (3650 * USEC_PER_DAY)
#define E2B_LIFETIME_USEC_DEFAULT (15 * USEC_PER_SEC)

/* Adds to the body of a request for a sandbox of Refit's, all but its time to live. */
int translate_new_sandbox(const Document *given, json_t *request, usec_t *ret_lifetime, Error *error);

/* From a request to change the network, to Refit's "network". */
int translate_network_update(const Document *given, json_t **ret, Error *error);

/* From "a=b&c=d", in which the SDKs escape each part twice, to an object. */
int translate_metadata_filter(const char *text, json_t **ret, Error *error);

/* Refit's states, with commas between. Others are not listed at all. */
#define RUNNING_STATES "starting,running,swapping"
#define PAUSED_STATES "pausing,paused,stopping,stopped"

/* As a list shows it. */
json_t *describe_sandbox(const json_t *sandbox, const char *domain);

/* With its network and its life cycle too. */
json_t *describe_whole_sandbox(const json_t *sandbox, const char *domain);
