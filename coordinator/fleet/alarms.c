#include "coordinator/fleet/alarms.h"

#include "common/text.h"

static void make_room(Fleet *fleet) {
    Alarm *oldest = NULL;

    if (fleet->alarms.count < ALARMS_MAX)
        return;

    MAP_FOREACH(Alarm, alarm, &fleet->alarms)
        if (!oldest || alarm->last_usec < oldest->last_usec)
            oldest = alarm;
    fleet_delete(fleet, RECORD_ALARM, oldest);
}

void alarm_raise(Fleet *fleet, AlarmKind kind, const Sandbox *sandbox, uint64_t times, const char *detail, usec_t now) {
    _cleanup_free_ char *id = xasprintf("%s %s", sandbox->id, alarm_kind_names[kind]);
    Alarm *alarm = map_get(&fleet->alarms, id);

    if (!alarm) {
        make_room(fleet);
        alarm = new0(Alarm);
        *alarm = (Alarm){TAKE_PTR(id), kind, xstrdup(sandbox->name), xstrdup(sandbox->node), .first_usec = now};
        fleet_index(fleet, RECORD_ALARM, alarm, NULL);
    }

    string_replace(&alarm->detail, detail);
    alarm->count = MIN(alarm->count + times, COST_MAX);
    alarm->last_usec = now;
    fleet_save(fleet, RECORD_ALARM, alarm);
}
