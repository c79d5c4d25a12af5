/* Builds the paths of API requests, and fetches lists that come in pages. */
#pragma once

#include "lib/client/api-client.h"

/* As api_send(). If the reply is the first page of a list, the later pages are fetched and added to it. */
int api_request(const ApiClient *client, const char *method, const char *path, const json_t *body, json_t **ret,
                Error *error);

/* Joins the three, with `text` escaped, as in route("/v1/sandboxes/", name, "/exec"). `suffix` may be NULL. */
char *route(const char *prefix, const char *text, const char *suffix);

/* Adds "?key=value" or "&key=value", unless the value is NULL. */
void route_add_query(char **path, const char *key, const char *value);
