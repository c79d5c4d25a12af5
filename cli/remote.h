/* How a command talks to the coordinator. */
#pragma once

#include "cli/command.h"
#include "cli/output.h"
#include "lib/client/api-request.h"

/* Reads the URL and the token from the environment, or else the config file. Each call below does this first. */
int remote_connect(Invocation *invocation);

/* `body` and `ret` may be NULL. Of a list, it fetches every page. */
int remote_call(Invocation *invocation, const char *method, const char *path, const json_t *body, json_t **ret);
/* Fetches `path`, and replaces `*value` by the reply. On a failure the old value stays. */
int remote_refresh(Invocation *invocation, const char *path, json_t **value);
int remote_upload(Invocation *invocation, const char *method, const char *path, const char *file, json_t **ret);

/* Fetches `path`, and prints the list under `key` as a table. */
int remote_list(Invocation *invocation, const char *path, const char *key, const Column *columns);

/* Fetches `path`, and prints it as one record. */
int remote_show(Invocation *invocation, const char *path, const Column *columns);

/* Deletes what the first operand names below `prefix`, and says "`done` NAME." */
int remote_delete(Invocation *invocation, const char *prefix, const char *done);

/* How an option's text becomes a JSON value. */
typedef enum Conversion {
    AS_TEXT,
    AS_FLAG,
    AS_NEGATION,
    AS_COUNT,
    AS_MIB,
    AS_SECONDS,
    AS_PAIRS,
    AS_LIST,
    AS_SHELL_COMMAND,
    AS_BUDGET,
    AS_PRICES,
} Conversion;

typedef struct BodyKey {
    const char *option; /* NULL ends the table */
    const char *key;
    Conversion conversion;
} BodyKey;

/* Adds the options that were given. */
int remote_fill_body(const Invocation *invocation, const BodyKey *keys, json_t *body);

/* Posts the options that were given, and `value` under `key` unless it is NULL. The coordinator checks ranges. */
int remote_post(Invocation *invocation, const char *path, const char *key, const char *value, const BodyKey *keys,
                json_t **ret);

/* The token alone goes to standard output, so that it can be sent to a file. */
int remote_issue_token(Invocation *invocation, const char *path, const char *name, const BodyKey *keys);

/* How long to wait for the nodes. */
#define DEFAULT_DEADLINE "1m"
int remote_read_deadline(const Invocation *invocation, usec_t *ret);

#define NO_WAIT_OPTION \
    { "no-wait", NULL, "Return once the coordinator has stored the request" }

/* The route of the kernel that `reference` names, or with NULL of the stable channel's, followed by `suffix`. */
int remote_kernel_route(Invocation *invocation, const char *reference, const char *suffix, char **ret);

/* The route of a sandbox as the API described it, followed by `suffix`, which may be NULL. */
char *sandbox_route(const json_t *sandbox, const char *suffix);
