#include "coordinator/access/alarms.h"

#include "coordinator/journal/alarms.h"
#include "lib/base/text.h"

int alarm_report(Fleet *fleet, const Caller *caller, AlarmKind kind, const char *subject, const char *detail,
                 Error *error) {
    _cleanup_free_ char *safe_subject = text_disarm(xstrdup(subject));
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    if (kind < ALARM_AUTOPILOT_FAILED)
        return argument_error(error, "kind", "is one that only the coordinator raises");
    if (isempty(subject) || isempty(detail))
        return error_set(error, -EINVAL, "an alarm needs a subject and a detail");

    alarm_raise(fleet, kind, safe_subject, detail, fleet_now(fleet).realtime);
    caller_audit(fleet, caller, safe_subject);
    return 0;
}
