/* What a task holds in place of a key: "rft-SANDBOX-TASK-EXPIRY-MAC".
 *
 * The agent makes them and the broker checks them, with a key that is new for each VM. So neither keeps a list, and
 * both can restart. A token names its sandbox in the clear, so that any node can tell when another sandbox uses it. */
#pragma once

#include "lib/base/clock.h"
#include "lib/base/digest.h"

#define TASK_TOKEN_PREFIX "rft-"
#define TASK_TOKEN_SIZE 80

/* How many tasks of one sandbox may have tokens: all that a guest runs, and some that have just ended. */
#define TOKEN_HOLDERS_MAX 200

typedef struct TokenKey {
    uint8_t mac[32];
    uint32_t time_offset; /* so that a guest does not learn the host's uptime */
} TokenKey;

typedef struct TaskToken {
    Id sandbox, task;
    uint32_t expiry;
    uint8_t mac[16];
} TaskToken;

#define TASK_TOKEN_LASTS UINT64_MAX

/* `expires` is on the host's monotonic clock, or TASK_TOKEN_LASTS for one that lasts as long as its task. */
char *task_token_make(const TokenKey *key, const char *sandbox, const char *task, const char *secret, usec_t expires);

/* False unless the text has a token's form. */
bool task_token_parse(const char *text, TaskToken *ret);
bool task_token_is_for(const TaskToken *token, const TokenKey *key, const char *secret);
bool task_token_has_expired(const TaskToken *token, const TokenKey *key, usec_t now);

/* Overwrites whatever has a token's form with as many x's. */
void task_tokens_overwrite(char *data, size_t size);
