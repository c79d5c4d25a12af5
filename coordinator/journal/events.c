#include "coordinator/journal/events.h"

#include "coordinator/journal/audit.h"
#include "lib/base/text.h"
#include "lib/client/full-name.h"

#define EVENTS_DROPPED_AT_ONCE 1000

uint64_t events_last_id(const Fleet *fleet) {
    const Vector *events = &fleet->events;

    return events->count > 0 ? ((const Event *)events->items[events->count - 1])->id : 0;
}

size_t events_after(const Fleet *fleet, uint64_t id) {
    uint64_t last = events_last_id(fleet);

    return fleet->events.count - MIN(last - MIN(id, last), fleet->events.count);
}

static void drop_oldest(Fleet *fleet) {
    Vector *events = &fleet->events;

    for (size_t i = 0; i < EVENTS_DROPPED_AT_ONCE; i++)
        fleet_delete(fleet, RECORD_EVENT, events->items[i]);

    events->count -= EVENTS_DROPPED_AT_ONCE;
    memmove(events->items, events->items + EVENTS_DROPPED_AT_ONCE, (events->count + 1) * sizeof(void *));
}

void event_add(Fleet *fleet, const Event *given, usec_t now) {
    Event *event = new0(Event);

    *event = (Event){
        .id = events_last_id(fleet) + 1,
        .time_usec = now,
        .kind = given->kind,
        .subject = xstrdup(given->subject),
        .detail = text_disarm(xstrdup(given->detail)),
        .owner = xstrdup(text_or(given->owner, "")),
        .deadline_usec = given->deadline_usec,
    };
    fleet_add(fleet, RECORD_EVENT, event);

    if (given->kind == EVENT_ROLLOUT_ENDED)
        audit_add(fleet,
                  &(AuditEntry){
                      .actor = ACTOR_REFIT,
                      .action = event_kind_names[given->kind],
                      .subject = given->subject,
                      .detail = given->detail,
                  },
                  now);
    if (fleet->events.count >= EVENTS_KEPT + EVENTS_DROPPED_AT_ONCE)
        drop_oldest(fleet);
}

json_t *event_describe(const Event *event) {
    bool is_about_sandbox = !isempty(event->owner);
    _cleanup_free_ char *tenant = is_about_sandbox ? full_name_tenant(event->subject) : NULL;

    return JSON_OBJECT({"id", json_count(event->id)}, {"time", json_time(event->time_usec)},
                       {"kind", json_text(event_kind_names[event->kind])},
                       {"subject", json_text(is_about_sandbox ? full_name_last_part(event->subject) : event->subject)},
                       {"tenant", json_text(tenant)}, {"detail", json_text(event->detail)},
                       {"deadline", json_time(event->deadline_usec)});
}
