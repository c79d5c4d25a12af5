#include "node-agent/protocol/task-token.h"

#include <sodium.h>
#include <stdio.h>
#include <sys/param.h>

#include "lib/base/text.h"

#define HEX "0123456789abcdef"

static void sign(const TaskToken *token, const TokenKey *key, const char *secret, uint8_t ret[16]) {
    char text[256];

    snprintf(text, sizeof(text), "refit task token v1 %s %s %08x %s", token->sandbox.hex, token->task.hex,
             token->expiry, secret);
    crypto_generichash(ret, sizeof(token->mac), (const uint8_t *)text, strlen(text), key->mac, sizeof(key->mac));
}

char *task_token_make(const TokenKey *key, const char *sandbox, const char *task, const char *secret, usec_t expires) {
    uint32_t seconds = expires == TASK_TOKEN_LASTS ? UINT32_MAX : (uint32_t)howmany(expires, USEC_PER_SEC);
    TaskToken token = {.expiry = seconds + key->time_offset};
    char mac[2 * sizeof(token.mac) + 1];

    STRING_COPY(token.sandbox.hex, sandbox);
    STRING_COPY(token.task.hex, task);
    sign(&token, key, secret, token.mac);
    return xasprintf(TASK_TOKEN_PREFIX "%s-%s-%08x-%s", token.sandbox.hex, token.task.hex, token.expiry,
                     sodium_bin2hex(mac, sizeof(mac), token.mac, sizeof(token.mac)));
}

bool task_token_parse(const char *text, TaskToken *ret) {
    char copy[TASK_TOKEN_SIZE], *cursor = copy, *sandbox, *task, *expiry;
    const char *rest = startswith(text, TASK_TOKEN_PREFIX);

    if (!rest || strlen(rest) >= sizeof(copy))
        return false;

    STRING_COPY(copy, rest);
    sandbox = strsep(&cursor, "-");
    task = strsep(&cursor, "-");
    expiry = strsep(&cursor, "-");
    if (!cursor || !id_is_valid(sandbox) || strlen(task) > ID_LENGTH || strlen(expiry) != 8 ||
        !consists_of(expiry, HEX) || strlen(cursor) != 2 * sizeof(ret->mac) || !consists_of(cursor, HEX))
        return false;

    *ret = (TaskToken){.expiry = (uint32_t)strtoul(expiry, NULL, 16)};
    STRING_COPY(ret->sandbox.hex, sandbox);
    STRING_COPY(ret->task.hex, task);
    return sodium_hex2bin(ret->mac, sizeof(ret->mac), cursor, strlen(cursor), NULL, NULL, NULL) == 0;
}

bool task_token_is_for(const TaskToken *token, const TokenKey *key, const char *secret) {
    uint8_t expected[sizeof(token->mac)];

    sign(token, key, secret, expected);
    return sodium_memcmp(expected, token->mac, sizeof(expected)) == 0;
}

bool task_token_has_expired(const TaskToken *token, const TokenKey *key, usec_t now) {
    return now / USEC_PER_SEC >= (uint32_t)(token->expiry - key->time_offset);
}
