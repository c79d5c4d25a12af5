/* What went wrong, in words for an operator. Library code fills it in; the top of the call chain
 * logs it, once. -EINVAL always means that the caller's input is at fault. */
#pragma once

#include "lib/base/base.h"

#define ERROR_MESSAGE_SIZE 1024

typedef struct Error {
    char message[ERROR_MESSAGE_SIZE];
} Error;

/* %m stands for the text of `code`. `error` may be NULL. */
void error_format(Error *error, int code, bool keep_cause, const char *format, ...) _printf_(4, 5);

#define ERROR_RETURN(error, code, keep_cause, ...)               \
    ({                                                           \
        int code_ = (code);                                      \
        error_format((error), code_, (keep_cause), __VA_ARGS__); \
        code_ < 0 ? code_ : -EIO;                                \
    })

/* Both yield `code`, a negative errno. error_prefix() keeps the earlier message as the cause. */
#define error_set(error, code, ...) ERROR_RETURN(error, code, false, __VA_ARGS__)
#define error_prefix(error, code, ...) ERROR_RETURN(error, code, true, __VA_ARGS__)
