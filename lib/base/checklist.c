#include "lib/base/checklist.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <sys/timex.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/text.h"

#define FREE_BYTES_MIN (256 * MIB)

static const char *const severity_names[] = {
    [SEVERITY_OK] = "ok",
    [SEVERITY_WARNING] = "warning",
    [SEVERITY_FAILURE] = "failure",
};

void checklist_add(Checklist *list, const char *name, Severity severity, const char *remedy, const char *format, ...) {
    char finding[ERROR_MESSAGE_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(finding, sizeof(finding), format, arguments);
    va_end(arguments);

    if (!list->checks)
        list->checks = json_array();
    list->has_failed |= severity == SEVERITY_FAILURE;
    json_array_append_new(list->checks,
                          JSON_OBJECT({"name", json_text(name)}, {"result", json_text(severity_names[severity])},
                                      {"finding", json_text(finding)},
                                      {"remedy", json_text(severity == SEVERITY_OK ? NULL : remedy)}));
}

void checklist_check_disk(Checklist *list, const char *folder, uint64_t wanted_bytes) {
    _cleanup_free_ char *present = xstrdup(folder);
    struct statvfs status;
    Severity severity = SEVERITY_OK;
    uint64_t free_bytes;

    while (!path_exists(present) && !streq(present, "."))
        free(TAKE_VALUE(present, path_parent(present)));

    if (!path_is_folder(present) || access(present, W_OK | X_OK) < 0 || statvfs(present, &status) < 0) {
        checklist_add(list, "disk", SEVERITY_FAILURE,
                      "Run this as the daemon's user, or set \"state\" to a folder of theirs.",
                      "%s is not a folder that this user can write", present);
        return;
    }

    free_bytes = status.f_bavail * status.f_frsize;
    if (free_bytes < FREE_BYTES_MIN)
        severity = SEVERITY_FAILURE;
    else if (free_bytes < wanted_bytes)
        severity = SEVERITY_WARNING;

    checklist_add(list, "disk", severity, "Make room, or set \"state\" to a folder on a larger disk.",
                  "%s is free for %s", FORMAT_SIZE(free_bytes), folder);
}

void checklist_check_clock(Checklist *list) {
    int state = adjtimex(&(struct timex){0});
    bool is_kept = state >= 0 && state != TIME_ERROR;

    checklist_add(list, "clock", is_kept ? SEVERITY_OK : SEVERITY_WARNING,
                  "Run an NTP client, such as systemd-timesyncd or chrony: expiry and fix times rest on the clock.",
                  "it says %.19sZ, and is %ssynchronized", FORMAT_TIME(now_realtime()), is_kept ? "" : "not ");
}

int checklist_finish(Checklist *list, bool json) {
    _cleanup_json_ json_t *report = JSON_OBJECT({"ok", json_boolean(!list->has_failed)}, {"checks", list->checks});
    _cleanup_free_ char *text = json_format(report, true);

    if (json)
        puts(text);

    JSON_FOREACH(check, json ? NULL : list->checks) {
        printf("%-8s %-10s %s\n", json_text_at(check, "result"), json_text_at(check, "name"),
               json_text_at(check, "finding"));
        if (!isempty(json_text_at(check, "remedy")))
            printf("%-19s %s\n", "", json_text_at(check, "remedy"));
    }
    return list->has_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
