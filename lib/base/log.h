/* One line a message, on standard error, with control characters disarmed. */
#pragma once

#include <syslog.h>

#include "lib/base/base.h"

/* Daemons call this: it adds the time, or the journal's level prefix when systemd is listening. */
void log_as_daemon(void);

void log_line(int level, const char *format, ...) _printf_(2, 3);

#define log_error(...) log_line(LOG_ERR, __VA_ARGS__)
#define log_warning(...) log_line(LOG_WARNING, __VA_ARGS__)
#define log_info(...) log_line(LOG_INFO, __VA_ARGS__)
