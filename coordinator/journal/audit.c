#include "coordinator/journal/audit.h"

#include "lib/base/text.h"
#include "lib/client/audit.h"

void audit_add(Fleet *fleet, const AuditEntry *given, usec_t now) {
    _cleanup_free_ char *subject = text_disarm(xstrndup(text_or(given->subject, ""), AUDIT_DETAIL_MAX));
    _cleanup_free_ char *detail = text_disarm(xstrndup(text_or(given->detail, ""), AUDIT_DETAIL_MAX));
    const Incident *incident = given->incident > 0 ? fleet->incidents.items[given->incident - 1] : NULL;
    _cleanup_json_ json_t *described = NULL;
    Identity *identity = fleet->identity;
    AuditEntry entry = *given;

    entry.id = ++identity->audit_count;
    entry.time_usec = now;
    entry.subject = subject;
    entry.detail = detail;
    entry.is_drill = incident && incident_is_drill(incident);

    described = audit_describe(&entry);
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
    audit_add(fleet,
              &(AuditEntry){
                  .actor = ACTOR_REFIT,
                  .action = AUDIT_PRUNE_ACTION,
                  .subject = "audit log",
                  .detail = base,
              },
              now);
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
            is_concerned |= sandbox_incident(sandbox) == incident->id;
        if (is_concerned && incident->closed_usec == 0)
            audit_add(fleet,
                      &(AuditEntry){
                          .actor = ACTOR_REFIT,
                          .action = action,
                          .subject = subject,
                          .detail = detail,
                          .incident = incident->id,
                      },
                      now);
    }
}
