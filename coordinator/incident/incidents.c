#include "coordinator/incident/incidents.h"

#include "coordinator/journal/audit.h"
#include "lib/base/text.h"

int incident_find(const Fleet *fleet, const char *reference, Incident **ret, Error *error) {
    uint64_t id = fleet->incidents.count;

    if ((!streq(reference, "latest") && parse_uint(reference, &id) < 0) || id < 1 || id > fleet->incidents.count)
        return error_set(error, -ENOENT, "there is no incident %.40s; see `refit incident list`", reference);

    *ret = fleet->incidents.items[id - 1];
    return 0;
}

Incident *incident_add(Fleet *fleet, const char *title, const char *drill_name, const char *actor, usec_t now) {
    Incident *incident = record_new(RECORD_INCIDENT);

    incident->id = fleet->incidents.count + 1;
    incident->opened_usec = now;
    string_replace_disarmed(&incident->title, title);
    string_replace(&incident->author, actor);
    string_replace(&incident->drill_name, text_or(drill_name, ""));
    fleet_add(fleet, RECORD_INCIDENT, incident);
    audit_add(fleet,
              &(AuditEntry){
                  .actor = actor,
                  .action = "open",
                  .subject = "incident",
                  .detail = title,
                  .incident = incident->id,
              },
              now);
    return incident;
}

/* The latest that is open and no drill; with a `rule`, the latest that this rule opened. NULL if there is none. */
static Incident *find_current(const Fleet *fleet, const char *rule) {
    for (size_t i = fleet->incidents.count; i-- > 0;) {
        Incident *incident = fleet->incidents.items[i];

        if (incident->closed_usec == 0 && !incident_is_drill(incident) && (!rule || streq(incident->rule, rule)))
            return incident;
    }
    return NULL;
}

size_t incidents_count_open(const Fleet *fleet) {
    size_t count = 0;

    VECTOR_FOREACH(const Incident, incident, &fleet->incidents)
        count += incident->closed_usec == 0 && !incident_is_drill(incident);
    return count;
}

int incident_close(Fleet *fleet, const Caller *caller, Incident *incident, const char *resolution, Error *error) {
    usec_t now = fleet_now(fleet).realtime;
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    if (incident->closed_usec > 0)
        return error_set(error, -EBUSY, "incident %" PRIu64 " is closed already", incident->id);

    MAP_FOREACH(const Sandbox, sandbox, &fleet->quarantined)
        if (sandbox_incident(sandbox) == incident->id && !incident_is_drill(incident))
            return error_set(error, -EBUSY, "sandbox %s is still in quarantine; see `refit incident release`",
                             sandbox->name);

    incident->closed_usec = now;
    string_replace_disarmed(&incident->resolution, resolution);
    fleet_save(fleet, RECORD_INCIDENT, incident);
    audit_add(fleet,
              &(AuditEntry){
                  .actor = caller->name,
                  .action = "close",
                  .subject = "incident",
                  .detail = resolution,
                  .incident = incident->id,
              },
              now);
    return 0;
}

int incident_choose(const Fleet *fleet, uint64_t id, Incident **ret, Error *error) {
    Incident *incident;

    if (id > fleet->incidents.count)
        return error_set(error, -ENOENT, "there is no incident %" PRIu64 "; see `refit incident list`", id);

    incident = id > 0 ? fleet->incidents.items[id - 1] : find_current(fleet, NULL);
    if (incident && incident->closed_usec > 0)
        return error_set(error, -EBUSY, "incident %" PRIu64 " is closed", id);

    *ret = incident;
    return 0;
}

int incident_open(Fleet *fleet, const Caller *caller, const char *title, Incident **ret, Error *error) {
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    *ret = incident_add(fleet, title, NULL, caller->name, fleet_now(fleet).realtime);
    return 0;
}

Incident *incident_for_alarm(Fleet *fleet, AlarmKind kind, const char *title, const char *actor, usec_t now) {
    Incident *incident = find_current(fleet, alarm_kind_names[kind]);

    if (incident)
        return incident;

    incident = incident_add(fleet, title, NULL, actor, now);
    string_replace(&incident->rule, alarm_kind_names[kind]);
    fleet_save(fleet, RECORD_INCIDENT, incident);
    return incident;
}

int incident_note(Fleet *fleet, const Caller *caller, const Incident *incident, const char *text, Error *error) {
    const AuditEntry entry = {
        .actor = caller->name,
        .action = "note",
        .subject = "incident",
        .detail = text,
        .incident = incident->id,
    };
    int r;

    r = caller_check(caller, MAY_OPERATE, error);
    if (r < 0)
        return r;

    audit_add(fleet, &entry, fleet_now(fleet).realtime);
    return 0;
}
