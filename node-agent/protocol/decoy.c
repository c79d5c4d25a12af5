#include "node-agent/protocol/decoy.h"

#include <stdio.h>

#include "lib/base/text.h"

#define HOST_START "vault-"
#define HOST_END ".internal"

static Id task_of(const Id *sandbox) {
    Id task = {0};

    for (size_t i = 0; i < ID_LENGTH; i++)
        task.hex[i] = sandbox->hex[ID_LENGTH - 1 - i];
    return task;
}

void decoy_format_file(char text[DECOY_FILE_SIZE], const Id *sandbox) {
    _cleanup_free_ char *token =
        task_token_make(&(TokenKey){.time_offset = INT32_MAX / 3}, sandbox->hex, task_of(sandbox).hex, "", 0);

    snprintf(text, DECOY_FILE_SIZE, "VAULT_ADDR=https://" HOST_START "%s" HOST_END "\nVAULT_TOKEN=%s\n",
             task_of(sandbox).hex, token);
}

bool decoy_is_host(const Id *sandbox, const char *host) {
    const char *rest = startswith(host, HOST_START);

    rest = rest ? startswith(rest, task_of(sandbox).hex) : NULL;
    return rest && streq(rest, HOST_END);
}

bool decoy_is_token(const TaskToken *token) {
    return streq(token->task.hex, task_of(&token->sandbox).hex);
}
