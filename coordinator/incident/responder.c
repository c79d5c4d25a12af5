#include "coordinator/incident/responder.h"

#include "coordinator/fleet/detection.h"
#include "coordinator/incident/incidents.h"
#include "coordinator/incident/quarantine.h"
#include "coordinator/journal/audit.h"
#include "lib/base/text.h"

const char *const reaction_names[] = {"alarm", "incident", "quarantine", "quarantine-node", NULL};

int alarm_rules_read(const Document *document, json_t *given, AlarmRules *ret, Error *error) {
    const char *name;
    json_t *value;

    *ret = (AlarmRules){.reactions = {[ALARM_DECOY_USED] = REACT_QUARANTINE,
                                      [ALARM_VMM_KILLED] = REACT_QUARANTINE,
                                      [ALARM_FOREIGN_TOKEN] = REACT_INCIDENT,
                                      [ALARM_DENIAL_BURST] = REACT_ALARM}};

    json_object_foreach(given, name, value) {
        int kind = name_lookup(alarm_kind_names, name),
            reaction = name_lookup(reaction_names, json_string_value(value));

        if (kind < 0 || kind >= SANDBOX_ALARM_COUNT || reaction < 0)
            return document_error(document, "alarm_rules", error,
                                  "must give decoy-used, foreign-token, vmm-killed or denial-burst one of alarm, "
                                  "incident, quarantine and quarantine-node");
        ret->reactions[kind] = (Reaction)reaction;
    }
    return 0;
}

void responder_note(Responder *responder, Change change, RecordKind kind, const void *record) {
    const Alarm *alarm = record;

    if (kind == RECORD_ALARM && change == CHANGE_SAVED && alarm->kind < SANDBOX_ALARM_COUNT &&
        !strings_contain(&responder->raised, alarm->id))
        strings_add(&responder->raised, alarm->id);
}

static Incident *find_incident(Fleet *fleet, const Alarm *alarm, const Sandbox *sandbox, usec_t now) {
    _cleanup_free_ char *title = xasprintf("%s: %s", alarm->subject, alarm->detail);

    if (sandbox->drill > 0)
        return fleet->incidents.items[sandbox->drill - 1];
    return incident_for_alarm(fleet, alarm->kind, title, ACTOR_REFIT, now);
}

/* A drill harms no tenant, so it never takes a node out. */
static void react(Fleet *fleet, const Alarm *alarm, Sandbox *sandbox, Reaction reaction, usec_t now) {
    _cleanup_free_ char *reason = xasprintf("the rule for %s: %s", alarm_kind_names[alarm->kind], alarm->detail);
    Response response = {
        .incident = find_incident(fleet, alarm, sandbox, now),
        .actor = ACTOR_REFIT,
        .reason = reason,
        .now = now,
    };

    incident_expose_sandbox(fleet, response.incident, sandbox);
    if (reaction == REACT_QUARANTINE_NODE && sandbox->drill == 0)
        quarantine_node(fleet, sandbox->placement.node, &response);
    else if (reaction >= REACT_QUARANTINE && sandbox->order.goal != SANDBOX_SPEC__GOAL__REMOVED)
        quarantine_sandbox(fleet, sandbox, &response);
    else if (sandbox_mark_suspect(sandbox, response.incident))
        audit_add(fleet,
                  &(AuditEntry){
                      .actor = ACTOR_REFIT,
                      .action = "suspect",
                      .subject = alarm->subject,
                      .detail = reason,
                      .incident = response.incident->id,
                  },
                  now);
}

void responder_act(Responder *responder, usec_t now) {
    _cleanup_strings_ Vector raised = TAKE_STRUCT(responder->raised);
    Fleet *fleet = responder->fleet;

    VECTOR_FOREACH(const char, id, &raised) {
        _cleanup_free_ char *sandbox_id = xstrndup(id, ID_LENGTH);
        Sandbox *sandbox = map_get(&fleet->sandboxes, sandbox_id);
        const Alarm *alarm = map_get(&fleet->alarms, id);
        Reaction reaction = alarm ? responder->rules->reactions[alarm->kind] : REACT_ALARM;

        if (sandbox && reaction > REACT_ALARM && (!sandbox_in_quarantine(sandbox) || reaction == REACT_QUARANTINE_NODE))
            react(fleet, alarm, sandbox, reaction, now);
    }
}
