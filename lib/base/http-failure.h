/* How the API reports a failure: an errno picks the status and the code, and the error is the message. */
#pragma once

#include "lib/base/http-server.h"

/* The codes of failures within a sandbox's files, which must not pass for those of the sandbox or of the caller. */
#define FAILURE_NO_SUCH_FILE (-ENOMEDIUM)
#define FAILURE_FILE_DENIED (-EKEYREJECTED)
#define FAILURE_DISK_FULL (-EXFULL)

/* Gives the status and the body, and adds the headers. */
unsigned http_prepare_failure(HttpRequest *request, int code, const char *message, char **ret_body);

void http_fail(HttpRequest *request, int code, const char *message);
