/* The credential that each sandbox holds only so that an intruder will try it: a token, and the host that it seems to
 * be for. Both follow from the sandbox's id, so nobody keeps a list. The filter sees the host, and the broker the
 * token. */
#pragma once

#include "node-agent/protocol/task-token.h"

#define DECOY_FOLDER "/run/secrets"
#define DECOY_PATH DECOY_FOLDER "/vault.env"
#define DECOY_FILE_SIZE 192

void decoy_format_file(char text[DECOY_FILE_SIZE], const Id *sandbox);
bool decoy_is_host(const Id *sandbox, const char *host);
bool decoy_is_token(const TaskToken *token);
