/* What a daemon's --check finds out about its host, and how to mend each finding. */
#pragma once

#include "lib/base/json.h"

typedef enum Severity {
    SEVERITY_OK,
    SEVERITY_WARNING,
    SEVERITY_FAILURE,
} Severity;

typedef struct Checklist {
    json_t *checks;
    bool has_failed;
} Checklist;

/* `remedy` is NULL for one that is fine. */
void checklist_add(Checklist *list, const char *name, Severity severity, const char *remedy, const char *format, ...)
    _printf_(5, 6);

/* The folder need not exist yet. */
void checklist_check_disk(Checklist *list, const char *folder, uint64_t wanted_bytes);
void checklist_check_clock(Checklist *list);

/* Prints it, frees it, and gives the exit status. */
int checklist_finish(Checklist *list, bool json);
