/* A client of the coordinator's HTTP API, for the command line and the agent. Calls block.
 *
 * Where there are standbys, only the leader listens. A call tries each address until one takes its request, and waits a
 * while for a failover. A request that has left is sent again only if it was refused for its caller's rate. */
#pragma once

#include "lib/base/http-client.h"
#include "lib/base/json.h"
#include "lib/client/token.h"

/* It can be copied, as a thread must. */
typedef struct ApiClient {
    const char *url; /* not its own; one, or several with commas between */
    char token[TOKEN_LENGTH_MAX + 1];
    Pin pin;
} ApiClient;

#define API_ADDRESSES_MAX 16

/* Checks each address, and gives them as a client wants them. Spaces around the commas do not count. */
int api_parse_addresses(const char *text, char **ret, Error *error);

/* The one that last took a request from this process, or else the first. */
char *api_client_address(const ApiClient *client);

/* `url` is from api_parse_addresses(). -EINVAL if `token` is not one. */
int api_client_init(ApiClient *client, const char *url, const char *token);
void api_client_set_pin(ApiClient *client, const Pin *pin);

/* Moves its pin on to the coordinator's current key, if the old one vouches for that. Each call below does so too, for
 * itself, when it meets a key that it does not know. */
bool api_follow_succession(ApiClient *client);

/* `call.url` is a path such as "/v1/nodes". A refusal becomes an error with the coordinator's own words:
 * -EINVAL for bad input, -EACCES, -ENOENT, -EEXIST for a conflict, else -EREMOTEIO. `ret` may be NULL. */
int api_call(const ApiClient *client, HttpCall call, json_t **ret, Error *error);

/* The same at an edge, with the call's own bearer and pin. */
int api_call_edge(const char *address, HttpCall call, Error *error);

/* `body` may be NULL. */
int api_send(const ApiClient *client, const char *method, const char *path, const json_t *body, json_t **ret,
             Error *error);

/* A download that is broken off stays in `target`, and the next goes on from there. */
int api_download(const ApiClient *client, HttpCall call, const char *target, uint64_t limit, Error *error);
