#include "lib/base/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "lib/base/text.h"

void error_format(Error *error, int code, bool keep_cause, const char *format, ...) {
    char context[ERROR_MESSAGE_SIZE];
    _cleanup_free_ char *message = NULL;
    va_list arguments;

    if (!error)
        return;

    errno = -code;
    va_start(arguments, format);
    vsnprintf(context, sizeof(context), format, arguments);
    va_end(arguments);

    message = keep_cause ? xasprintf("%s: %s", context, error->message) : xstrdup(context);
    STRING_COPY(error->message, message);
}
