#include "coordinator/journal/alarms.h"

#include "coordinator/journal/audit.h"
#include "coordinator/journal/events.h"
#include "lib/base/text.h"

#define REPEAT_USEC (10 * USEC_PER_MINUTE)

static void make_room(Fleet *fleet) {
    Alarm *oldest = NULL;

    if (fleet->alarms.count < ALARMS_MAX)
        return;

    MAP_FOREACH(Alarm, alarm, &fleet->alarms)
        if (!oldest || alarm->last_usec < oldest->last_usec)
            oldest = alarm;
    fleet_delete(fleet, RECORD_ALARM, oldest);
}

static Alarm *find_or_add_alarm(Fleet *fleet, AlarmKind kind, const char *key, usec_t now) {
    _cleanup_free_ char *id = xasprintf("%s %s", key, alarm_kind_names[kind]);
    Alarm *alarm = map_get(&fleet->alarms, id);

    if (!alarm) {
        make_room(fleet);
        alarm = record_new(RECORD_ALARM);
        string_replace(&alarm->id, id);
        alarm->kind = kind;
        alarm->first_usec = now;
        fleet_index(fleet, RECORD_ALARM, alarm, NULL);
    }
    return alarm;
}

const Alarm *alarm_find(const Fleet *fleet, AlarmKind kind, const char *subject) {
    _cleanup_free_ char *id = xasprintf("%s %s", subject, alarm_kind_names[kind]);

    return map_get(&fleet->alarms, id);
}

static void record_alarm(Fleet *fleet, Alarm *alarm, uint64_t times, const char *detail, uint64_t incident,
                         usec_t now) {
    _cleanup_free_ char *text =
        xasprintf("%s%s: %s", alarm->is_drill ? "drill: " : "", alarm_kind_names[alarm->kind], detail);

    if (isempty(alarm->sandbox) || alarm->count == 0 || now - alarm->announced_usec > REPEAT_USEC) {
        alarm->announced_usec = now;
        event_add(fleet, &(Event){.kind = EVENT_ALARM, .subject = alarm->subject, .detail = text}, now);
        audit_add(fleet,
                  &(AuditEntry){
                      .actor = ACTOR_REFIT,
                      .action = "alarm",
                      .subject = alarm->subject,
                      .detail = text,
                      .incident = incident,
                  },
                  now);
    }

    string_replace(&alarm->detail, detail);
    text_disarm(alarm->detail);
    alarm->count = MIN(alarm->count + times, COST_MAX);
    alarm->last_usec = now;
    fleet_save(fleet, RECORD_ALARM, alarm);
}

void alarm_raise(Fleet *fleet, AlarmKind kind, const char *subject, const char *detail, usec_t now) {
    Alarm *alarm = find_or_add_alarm(fleet, kind, subject, now);

    string_replace(&alarm->subject, subject);
    record_alarm(fleet, alarm, 1, detail, 0, now);
}

void alarm_raise_on_sandbox(Fleet *fleet, AlarmKind kind, const Sandbox *sandbox, uint64_t times, const char *detail,
                            usec_t now) {
    Alarm *alarm = find_or_add_alarm(fleet, kind, sandbox->id, now);

    free(TAKE_VALUE(alarm->subject, xasprintf("sandbox %s", sandbox->name)));
    string_replace(&alarm->sandbox, sandbox->name);
    string_replace(&alarm->node, sandbox->placement.node_name);
    alarm->is_drill = sandbox->drill > 0;
    record_alarm(fleet, alarm, times, detail,
                 sandbox_in_quarantine(sandbox) ? sandbox_incident(sandbox) : sandbox->drill, now);
}
