#include "coordinator/secrets/holdings.h"

#include "coordinator/secrets/secrets.h"
#include "lib/base/shared-text.h"
#include "lib/base/text.h"

static const HeldKey *find_held(const Node *node, const char *secret) {
    const BrokerReport *broker = node->report ? node->report->broker : NULL;

    for (size_t i = 0; broker && i < broker->n_keys; i++)
        if (streq(broker->keys[i]->secret, secret))
            return broker->keys[i];
    return NULL;
}

bool holding_is_wanted(const Holding *holding) {
    return holding->sandboxes > 0 && secret_is_usable(holding->secret);
}

bool node_holds_current_keys(const Node *node) {
    size_t count = 0;

    MAP_FOREACH(const Holding, holding, &node->holdings) {
        const HeldKey *held = find_held(node, holding->secret->name);

        if (holding_is_wanted(holding) && (!held || !streq(held->id, holding->secret->id)))
            return false;
        count += holding_is_wanted(holding);
    }
    return node->report && node->report->broker && count == node->report->broker->n_keys;
}

/* A report says nothing of a key that is still on its way. */
static bool has_taken_last_delivery(const Node *node) {
    return node->report && (!node->report->broker || node->report->broker->delivery == node->delivery);
}

/* It may delete the holding. */
static void judge(Fleet *fleet, Holding *holding) {
    const HeldKey *held = find_held(holding->node, holding->secret->name);
    Secret *secret = holding->secret;

    secret->confirmed -= holding->is_confirmed;
    holding->is_confirmed = holding_is_wanted(holding) ? held && streq(held->id, secret->id) && !held->older_in_use
                                                       : !held && has_taken_last_delivery(holding->node);
    secret->confirmed += holding->is_confirmed;
    if (holding->is_confirmed && holding->sandboxes == 0)
        fleet_delete(fleet, RECORD_HOLDING, holding);
}

static void mark_progress(Fleet *fleet, Secret *secret, usec_t now) {
    bool has_changed = false;

    for (size_t i = 0; i < ELEMENTSOF(secret->reached_usec); i++)
        if (secret->reached_usec[i] == 0 && secret->confirmed * 100 >= secret->holdings.count * milestone_percents[i]) {
            secret->reached_usec[i] = MAX(now, secret->changed_usec);
            has_changed = true;
        }
    if (has_changed)
        fleet_save(fleet, RECORD_SECRET, secret);
}

static void note_custody(Fleet *fleet, const Node *node, const char *secret) {
    _cleanup_free_ char *id = xasprintf(CUSTODY_ID, node->name, secret);

    if (!map_get(&fleet->custody, id))
        fleet_add(fleet, RECORD_CUSTODY,
                  record_copy(RECORD_CUSTODY, &(Custody){.id = id, .node = node->name, .secret = (char *)secret}));
}

static Holding *find_holding(Fleet *fleet, const Node *node, const char *secret, usec_t now) {
    Holding *holding = map_get(&node->holdings, secret);

    if (!holding) {
        note_custody(fleet, node, secret);
        holding =
            xmemdup(&(Holding){.secret_name = xstrdup(secret), .node_name = xstrdup(node->name), .since_usec = now},
                    sizeof(Holding));
        fleet_add(fleet, RECORD_HOLDING, holding);
    }
    return holding;
}

static void count(Fleet *fleet, const Node *node, const char *list, int step, usec_t now) {
    _cleanup_strings_ Vector names = list_split(list);

    VECTOR_FOREACH(const char, name, &names) {
        Holding *holding = find_holding(fleet, node, name, now);

        holding->sandboxes += (uint64_t)step;
        judge(fleet, holding);
    }
}

static void note_sandbox(Fleet *fleet, Sandbox *sandbox, bool is_gone, usec_t now) {
    bool may_run =
        sandbox->order.goal == SANDBOX_SPEC__GOAL__RUNNING || sandbox->reported.state < SANDBOX_REPORT__STATE__STOPPED;
    Node *node = sandbox->placement.node;
    const char *needed = may_run && !is_gone && !sandbox_in_quarantine(sandbox) && node_is_enrolled(node)
                             ? sandbox->settings.profile->secrets
                             : "";

    if (streq(needed, text_or(sandbox->counted_secrets, "")))
        return;

    count(fleet, node, needed, 1, now);
    count(fleet, node, text_or(sandbox->counted_secrets, ""), -1, now);
    shared_text_replace(&sandbox->counted_secrets, needed);
}

static void note_node(Fleet *fleet, Node *node, usec_t now) {
    const BrokerReport *broker = node->report ? node->report->broker : NULL;

    for (size_t i = 0; broker && i < broker->n_keys; i++)
        if (map_get(&fleet->secrets, broker->keys[i]->secret))
            find_holding(fleet, node, broker->keys[i]->secret, now);

    for (size_t i = node->holdings.count; i-- > 0;) {
        Holding *holding = node->holdings.entries[i].value;
        Secret *secret = holding->secret;

        judge(fleet, holding);
        mark_progress(fleet, secret, now);
    }
}

static void note_secret(Fleet *fleet, Secret *secret, bool is_gone, usec_t now) {
    for (size_t i = secret->holdings.count; i-- > 0;)
        if (is_gone)
            fleet_delete(fleet, RECORD_HOLDING, secret->holdings.entries[i].value);
        else
            judge(fleet, secret->holdings.entries[i].value);
    if (!is_gone)
        mark_progress(fleet, secret, now);
}

void holdings_note(Fleet *fleet, Change change, RecordKind kind, void *record, usec_t now) {
    if (kind == RECORD_SANDBOX)
        note_sandbox(fleet, record, change >= CHANGE_LEAVING, now);
    else if (kind == RECORD_NODE)
        note_node(fleet, record, now);
    else if (kind == RECORD_SECRET)
        note_secret(fleet, record, change == CHANGE_DELETED, now);
}
