#include "coordinator/incident/incidents.h"

#include "lib/base/text.h"

int incident_find(const Fleet *fleet, const char *reference, Incident **ret, Error *error) {
    uint64_t id = fleet->incidents.count;

    if ((!streq(reference, "latest") && parse_uint(reference, &id) < 0) || id < 1 || id > fleet->incidents.count)
        return error_set(error, -ENOENT, "there is no incident %.40s; see `refit incident list`", reference);

    *ret = fleet->incidents.items[id - 1];
    return 0;
}

Incident *incident_open(Fleet *fleet, const char *title, const char *drill_name, const char *actor, usec_t now) {
    Incident *incident = record_new(RECORD_INCIDENT);

    incident->id = fleet->incidents.count + 1;
    incident->opened_usec = now;
    string_replace_disarmed(&incident->title, title);
    string_replace(&incident->author, actor);
    string_replace(&incident->drill_name, drill_name ?: "");
    fleet_add(fleet, RECORD_INCIDENT, incident);
    audit_add(fleet, &(Deed){actor, "open", "incident", title, incident->id}, now);
    return incident;
}

Incident *incident_current(const Fleet *fleet, const char *rule) {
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

int incident_close(Fleet *fleet, Incident *incident, const char *resolution, const char *actor, usec_t now,
                   Error *error) {
    if (incident->closed_usec > 0)
        return error_set(error, -EBUSY, "incident %" PRIu64 " is closed already", incident->id);

    MAP_FOREACH(const Sandbox, sandbox, &fleet->quarantined)
        if (sandbox->incident == incident->id && !incident_is_drill(incident))
            return error_set(error, -EBUSY, "sandbox %s is still in quarantine; see `refit incident release`",
                             sandbox->name);

    incident->closed_usec = now;
    string_replace_disarmed(&incident->resolution, resolution);
    fleet_save(fleet, RECORD_INCIDENT, incident);
    audit_add(fleet, &(Deed){actor, "close", "incident", resolution, incident->id}, now);
    return 0;
}
