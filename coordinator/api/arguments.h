/* Reads a request's body, path and query. Each function fails with -EINVAL, and fills in the request's error. */
#pragma once

#include "coordinator/api/request.h"

/* Reads the JSON body, where none counts as {}: into request->body, or on into a struct. */
int request_parse_body(Request *request);
int request_read_body(Request *request, const Field *fields, void *target);

/* For a route that takes no arguments in its body. */
int request_read_empty_body(Request *request);

/* Fails unless the route's "*" is a name that something new may have. */
int request_check_name(Request *request);

/* An index into `choices`, which ends with NULL. It is 0 if the parameter is absent. */
int request_query_choice(Request *request, const char *name, const char *const *choices);

/* The same, with -1 if it is absent. */
int request_query_filter(Request *request, const char *name, const char *const *choices, int *ret);

/* Each leaves `ret` as it is if the parameter is absent. */
int request_query_flag(Request *request, const char *name, bool *ret);
int request_query_count(Request *request, const char *name, uint64_t min, uint64_t max, uint64_t *ret);
int request_query_time(Request *request, const char *name, usec_t *ret);
int request_query_kernel(Request *request, const char *name, Digest *ret); /* or fails with -ENOENT */

/* The parameter's value, or "". */
const char *request_query_text(const Request *request, const char *name);

/* For what somebody searches for. `ret` points into the request, and is NULL if the parameter is absent. */
#define SEARCH_LENGTH_MAX 200
int request_query_words(Request *request, const char *name, const char **ret);
