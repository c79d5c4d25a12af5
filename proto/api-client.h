/* A client of the coordinator's HTTP API, for the command line and the agent. Calls block. */
#pragma once

#include "common/http-client.h"
#include "common/json.h"

typedef struct ApiClient {
    char *url;
    char *token;
    char *pin;
} ApiClient;

/* The caller has checked `url` with url_parse_origin(). -EINVAL if `token` is not one. */
int api_client_init(ApiClient *client, const char *url, const char *token);
void api_client_done(ApiClient *client);

/* `call.url` is a path such as "/v1/nodes". A refusal becomes an error with the coordinator's own words:
 * -EINVAL for bad input, -EACCES, -ENOENT, -EEXIST for a conflict, else -EREMOTEIO. `ret` may be NULL. */
int api_call(const ApiClient *client, HttpCall call, json_t **ret, Error *error);

/* `body` may be NULL. */
int api_send(const ApiClient *client, const char *method, const char *path, const json_t *body, json_t **ret,
             Error *error);

/* A download that is broken off stays in `target`, and the next goes on from there. */
int api_download(const ApiClient *client, HttpCall call, const char *target, uint64_t limit, Error *error);
