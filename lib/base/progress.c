#include "lib/base/progress.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/base/text.h"

#define DEFAULT_COLUMNS 80
#define BAR "########################"
#define BAR_WIDTH ((int)sizeof(BAR) - 1)

void progress_show(Progress *progress, uint64_t done, uint64_t total, const char *format, ...) {
    int filled = total > 0 ? (int)(MIN(done, total) * BAR_WIDTH / total) : 0;
    char text[sizeof(progress->shown) - BAR_WIDTH - 4], line[sizeof(progress->shown)];
    struct winsize terminal = {0};
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);

    snprintf(line, sizeof(line), "[%-*.*s] %s", BAR_WIDTH, filled, BAR, text_disarm(text));
    if (streq(line, progress->shown))
        return;

    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal) == 0)
        fprintf(stderr, "\r\033[K%.*s", (terminal.ws_col > 0 ? terminal.ws_col : DEFAULT_COLUMNS) - 1, line);
    else if (now_monotonic() - progress->shown_usec >= progress->log_interval_usec)
        fprintf(stderr, "%s\n", line);
    else
        return;

    progress->shown_usec = now_monotonic();
    STRING_COPY(progress->shown, line);
}

void progress_done(Progress *progress) {
    if (!isempty(progress->shown) && isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
    progress->shown[0] = '\0';
}
