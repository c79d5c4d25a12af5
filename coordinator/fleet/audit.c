#include "coordinator/fleet/audit.h"

#include "lib/base/text.h"
#include "lib/client/audit.h"

void audit_add(Fleet *fleet, const Deed *deed, usec_t now) {
    _cleanup_free_ char *subject = text_disarm(xstrndup(deed->subject ?: "", AUDIT_DETAIL_MAX)),
                        *detail = text_disarm(xstrndup(deed->detail ?: "", AUDIT_DETAIL_MAX));
    const Incident *incident = deed->incident > 0 ? fleet->incidents.items[deed->incident - 1] : NULL;
    Identity *identity = fleet->identity;
    AuditEntry entry = {++identity->audit_count,
                        now,
                        (char *)deed->actor,
                        (char *)deed->action,
                        subject,
                        detail,
                        deed->incident,
                        incident && incident_is_drill(incident)};
    _cleanup_json_ json_t *described = audit_describe(&entry);

    string_replace(&identity->audit_hash, audit_hash(identity->audit_hash, described).hex);
    entry.hash = identity->audit_hash;
    fleet_save(fleet, RECORD_AUDIT, &entry);
    fleet_save(fleet, RECORD_IDENTITY, identity);
}

void audit_prune(Fleet *fleet, const Vector *oldest, usec_t now) {
    const AuditEntry *last = oldest->items[oldest->count - 1];
    _cleanup_free_ char *base = xasprintf("%" PRIu64 ":%s", last->id, last->hash);

    VECTOR_FOREACH(const AuditEntry, entry, oldest)
        if (entry->incident == 0)
            fleet_delete(fleet, RECORD_AUDIT, record_copy(RECORD_AUDIT, entry));

    fleet->identity->audit_base = last->id;
    string_replace(&fleet->identity->audit_base_hash, last->hash);
    audit_add(fleet, &(Deed){ACTOR_REFIT, AUDIT_PRUNE_ACTION, "audit log", base}, now);
}

json_t *audit_describe(const AuditEntry *entry) {
    return JSON_OBJECT({"id", json_count(entry->id)}, {"time", json_time(entry->time_usec)},
                       {"actor", json_text(entry->actor)}, {"action", json_text(entry->action)},
                       {"subject", json_text(entry->subject)}, {"detail", json_text(entry->detail)},
                       {"incident", entry->incident > 0 ? json_count(entry->incident) : json_null()},
                       {"drill", json_boolean(entry->is_drill)}, {"hash", json_text(entry->hash)});
}

void audit_add_for_node(Fleet *fleet, const Node *node, const char *action, const char *detail, usec_t now) {
    _cleanup_free_ char *subject = xasprintf("node %s", node->name);

    VECTOR_FOREACH(const Incident, incident, &fleet->incidents) {
        bool is_concerned = list_contains(incident->nodes, node->name);

        MAP_FOREACH(const Sandbox, sandbox, &node->sandboxes)
            is_concerned |= sandbox->incident == incident->id;
        if (is_concerned && incident->closed_usec == 0)
            audit_add(fleet, &(Deed){ACTOR_REFIT, action, subject, detail, incident->id}, now);
    }
}
