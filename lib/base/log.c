#include "lib/base/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"

static enum {
    STYLE_COMMAND,
    STYLE_DAEMON,
    STYLE_JOURNAL
} style;

void log_as_daemon(void) {
    style = getenv("JOURNAL_STREAM") ? STYLE_JOURNAL : STYLE_DAEMON;
}

static const char *label_of(int level) {
    if (level == LOG_ERR)
        return "error: ";
    return level == LOG_WARNING ? "warning: " : "";
}

void log_line(int level, const char *format, ...) {
    const char *label = label_of(level);
    char line[4096];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    text_disarm(line);

    if (style == STYLE_JOURNAL)
        fprintf(stderr, "<%d>%s\n", level, line);
    else if (style == STYLE_DAEMON)
        fprintf(stderr, "%s %s%s\n", FORMAT_TIME(now_realtime()), label, line);
    else
        fprintf(stderr, "%s%s\n", label, line);
}
