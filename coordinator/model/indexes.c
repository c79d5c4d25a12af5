/* Keeps the indexes of fleet.h in step with its records. */
#include "coordinator/model/fleet.h"

#include "coordinator/model/marks.h"
#include "coordinator/model/totals.h"
#include "kernel-builds/triage/decision.h"
#include "lib/base/shared-text.h"
#include "lib/base/text.h"
#include "lib/client/full-name.h"
#include "proto/message.h"

Clock fleet_now(const Fleet *fleet) {
    return fleet->clock ? fleet->clock(fleet->userdata) : clock_now();
}

static int index_profile(Fleet *fleet, Profile *profile, Error *error) {
    _cleanup_strings_ Vector secrets = list_split(profile->secrets);
    bool is_whole = map_get(&fleet->channels, profile->channel);

    VECTOR_FOREACH(const char, secret, &secrets)
        is_whole &= map_get(&fleet->secrets, secret) != NULL;
    if (!is_whole)
        return error_set(error, -EBADMSG, "a sandbox has an unknown channel or secret");

    profile->tenant = map_get(&fleet->tenants, profile->owner);
    map_put(&fleet->profiles, profile->id, profile);
    profile_derive(profile, &fleet->policies, &fleet->secrets);
    return 0;
}

void fleet_mark_sandbox(Fleet *fleet, Sandbox *sandbox) {
    uint64_t marks = marks_of(sandbox->settings.labels) | marks_of(sandbox->settings.metadata);

    sorted_map_put(&fleet->sandboxes_by_name, (SortedEntry){.key = sandbox->name, .value = sandbox, .marks = marks});
}

static int index_sandbox(Fleet *fleet, Sandbox *sandbox, Error *error) {
    Profile *profile = map_get(&fleet->profiles, sandbox->settings.profile_id);
    Node *node = map_get(&fleet->nodes, sandbox->placement.node_name);

    if (!node || !profile || MAX(sandbox_incident(sandbox), sandbox->drill) > fleet->incidents.count)
        return error_set(error, -EBADMSG, "sandbox %s has an unknown node, profile or incident", sandbox->name);
    if (map_get(&fleet->sandboxes, sandbox->id) || sorted_map_get(&fleet->sandboxes_by_name, sandbox->name))
        return error_set(error, -EBADMSG, "sandbox %s has the name or the id of another", sandbox->name);

    if (sandbox->number == 0)
        sandbox->number = fleet->last_sandbox_number + 1;
    fleet->last_sandbox_number = MAX(fleet->last_sandbox_number, sandbox->number);
    sandbox->placement.node = node;
    sandbox->settings.profile = profile;
    profile->sandboxes++;
    totals_add_sandbox(fleet, sandbox);

    map_put(&fleet->sandboxes, sandbox->id, sandbox);
    fleet_mark_sandbox(fleet, sandbox);
    map_put(&node->sandboxes, sandbox->id, sandbox);
    if (profile->tenant)
        map_put(&profile->tenant->sandboxes, full_name_last_part(sandbox->name), sandbox);
    if (sandbox->progress.has_slot) {
        map_put(&fleet->slots, sandbox->id, sandbox);
        vector_push(&node->slots, sandbox);
    }
    if (sandbox_in_quarantine(sandbox))
        map_put(&fleet->quarantined, sandbox->id, sandbox);

    node->reports_digest ^= sandbox->reported.hash;
    return 0;
}

static void unindex_sandbox(Fleet *fleet, Sandbox *sandbox) {
    Node *node = sandbox->placement.node;

    totals_remove_sandbox(fleet, sandbox);
    map_remove(&fleet->sandboxes, sandbox->id);
    sorted_map_remove(&fleet->sandboxes_by_name, sandbox->name);
    map_remove(&node->sandboxes, sandbox->id);
    map_remove(&fleet->slots, sandbox->id);
    map_remove(&fleet->quarantined, sandbox->id);
    vector_remove(&node->slots, sandbox);
    if (sandbox_tenant(sandbox))
        map_remove(&sandbox_tenant(sandbox)->sandboxes, full_name_last_part(sandbox->name));

    node->reports_digest ^= sandbox->reported.hash;
    node->revision++;
}

void fleet_take_off_node(Fleet *fleet, Sandbox *sandbox) {
    Node *node = sandbox->placement.node;

    assert(!sandbox->progress.has_slot);
    if (fleet->observer)
        fleet->observer(CHANGE_LEAVING, RECORD_SANDBOX, sandbox, fleet->userdata);

    totals_remove_sandbox(fleet, sandbox);
    map_remove(&node->sandboxes, sandbox->id);
    node->reports_digest ^= sandbox->reported.hash;
    node->revision++;
}

void fleet_put_on_node(Fleet *fleet, Sandbox *sandbox) {
    Node *node = map_get(&fleet->nodes, sandbox->placement.node_name);

    sandbox->placement.node = node;
    totals_add_sandbox(fleet, sandbox);
    map_put(&node->sandboxes, sandbox->id, sandbox);
    node->reports_digest ^= sandbox->reported.hash;
    fleet_save(fleet, RECORD_SANDBOX, sandbox);
}

static int index_relocation(Fleet *fleet, Relocation *relocation, Error *error) {
    Sandbox *sandbox = map_get(&fleet->sandboxes, relocation->sandbox);

    relocation->source = map_get(&fleet->nodes, relocation->source_name);
    relocation->target = map_get(&fleet->nodes, relocation->target_name);
    if (!relocation->source || !relocation->target)
        return error_set(error, -EBADMSG, "a sandbox moves to or from an unknown node");

    if (sandbox && (!sandbox->relocation || sandbox->relocation->number < relocation->number))
        sandbox->relocation = relocation;
    totals_add_relocation(relocation);
    map_put(&fleet->relocations, relocation->id, relocation);
    return 0;
}

static void unindex_relocation(Fleet *fleet, const Relocation *relocation) {
    Sandbox *sandbox = map_get(&fleet->sandboxes, relocation->sandbox);

    if (sandbox && sandbox->relocation == relocation)
        sandbox->relocation = NULL;
    totals_remove_relocation(relocation);
    map_remove(&fleet->relocations, relocation->id);
}

static int index_in_order(Vector *records, void *record, uint64_t id, const char *what, Error *error) {
    if (id != records->count + 1)
        return error_set(error, -EBADMSG, "%s %zu is missing", what, records->count + 1);

    vector_push(records, record);
    return 0;
}

static int index_rollout(Fleet *fleet, Rollout *rollout, Error *error) {
    Channel *channel = map_get(&fleet->channels, rollout->channel);

    if (channel && !rollout_state_is_final(rollout->state))
        channel->rollout = rollout;
    fleet->last_sandbox_number = MAX(fleet->last_sandbox_number, rollout->last_sandbox_number);
    return index_in_order(&fleet->rollouts, rollout, rollout->id, "rollout", error);
}

static int index_incident(Fleet *fleet, Incident *incident, Error *error) {
    if (incident_is_drill(incident) && !incident->is_cleared)
        vector_push(&fleet->drills, incident);
    return index_in_order(&fleet->incidents, incident, incident->id, "incident", error);
}

static int index_rotation_part(Fleet *fleet, RotationPart *part, Error *error) {
    if (part->rotation < 1 || part->rotation > fleet->rotations.count)
        return error_set(error, -EBADMSG, "rotation %" PRIu64 " is missing", part->rotation);

    vector_push(&((Rotation *)fleet->rotations.items[part->rotation - 1])->parts, part);
    return 0;
}

static void index_node(Fleet *fleet, Node *node) {
    map_put(&fleet->nodes, node->name, node);
    if (node->service == NODE_QUARANTINED) {
        map_put(&fleet->quarantined_by_key, node->link_key, node);
        map_put(&fleet->quarantined_by_token, node->token_hash, node);
    }
    if (!node_is_enrolled(node))
        return;

    map_put(&fleet->nodes_by_key, node->link_key, node);
    map_put(&fleet->nodes_by_token, node->token_hash, node);
}

void fleet_forget_node_keys(Fleet *fleet, const Node *node) {
    map_remove(&fleet->nodes_by_key, node->link_key);
    map_remove(&fleet->nodes_by_token, node->token_hash);
    map_remove(&fleet->quarantined_by_key, node->link_key);
    map_remove(&fleet->quarantined_by_token, node->token_hash);
}

static int index_secret(Fleet *fleet, Secret *secret, Error *error) {
    if (terms_parse(secret->terms, &secret->parsed, error) < 0)
        return error_prefix(error, -EBADMSG, "secret %s is damaged", secret->name);

    map_put(&fleet->secrets, secret->name, secret);
    return 0;
}

static int index_holding(Fleet *fleet, Holding *holding, Error *error) {
    holding->secret = map_get(&fleet->secrets, holding->secret_name);
    holding->node = map_get(&fleet->nodes, holding->node_name);
    if (!holding->secret || !holding->node)
        return error_set(error, -EBADMSG, "an unknown node or secret is among the holdings");

    map_put(&holding->node->holdings, holding->secret_name, holding);
    map_put(&holding->secret->holdings, holding->node_name, holding);
    return 0;
}

static void unindex_holding(const Holding *holding) {
    holding->secret->confirmed -= holding->is_confirmed;
    map_remove(&holding->node->holdings, holding->secret_name);
    map_remove(&holding->secret->holdings, holding->node_name);
}

static void index_traffic(Fleet *fleet, TrafficEntry *entry) {
    map_put(&fleet->traffic, entry->id, entry);
    totals_count_traffic(fleet, entry, 1);
}

/* For the kinds that are kept in one map and nowhere else. */
static Map *simple_index(Fleet *fleet, RecordKind kind, const void *record, const char **ret_key) {
    switch (kind) {
    case RECORD_TOKEN:
        *ret_key = ((const Token *)record)->hash;
        return &fleet->tokens;
    case RECORD_TENANT:
        *ret_key = ((const Tenant *)record)->id;
        return &fleet->tenants;
    case RECORD_KERNEL:
        *ret_key = ((const Kernel *)record)->digest;
        return &fleet->kernels;
    case RECORD_REVOCATION:
        *ret_key = ((const Revocation *)record)->kernel;
        return &fleet->revocations;
    case RECORD_CONTAINMENT:
        *ret_key = ((const Containment *)record)->cve;
        return &fleet->containments;
    case RECORD_PREVIEW:
        *ret_key = ((const Preview *)record)->label;
        return &fleet->previews;
    case RECORD_HOST_RELEASE:
        *ret_key = ((const HostRelease *)record)->id;
        return &fleet->host_releases;
    case RECORD_CUSTODY:
        *ret_key = ((const Custody *)record)->id;
        return &fleet->custody;
    case RECORD_PROFILE:
        *ret_key = ((const Profile *)record)->id;
        return &fleet->profiles;
    case RECORD_BOOKMARK:
        *ret_key = ((const Bookmark *)record)->webhook;
        return &fleet->bookmarks;
    case RECORD_IMAGE:
        *ret_key = ((const Image *)record)->name;
        return &fleet->images;
    case RECORD_CHANNEL:
        *ret_key = ((const Channel *)record)->name;
        return &fleet->channels;
    case RECORD_POLICY:
        *ret_key = ((const StoredPolicy *)record)->name;
        return &fleet->policies;
    case RECORD_SECRET:
        *ret_key = ((const Secret *)record)->name;
        return &fleet->secrets;
    case RECORD_ALARM:
        *ret_key = ((const Alarm *)record)->id;
        return &fleet->alarms;
    case RECORD_TRACKED:
        *ret_key = ((const TrackedCve *)record)->id;
        return &fleet->tracked;
    case RECORD_TRAFFIC:
        *ret_key = ((const TrafficEntry *)record)->id;
        return &fleet->traffic;
    case RECORD_DECISION:
        *ret_key = ((const Decision *)record)->id;
        return &fleet->decisions;
    default:
        assert(kind == RECORD_FEED);
        *ret_key = ((const FeedSource *)record)->name;
        return &fleet->feeds;
    }
}

int fleet_index(Fleet *fleet, RecordKind kind, void *record, Error *error) {
    const char *key;
    Map *map;

    switch (kind) {
    case RECORD_IDENTITY:
        fleet->identity = record;
        return 0;
    case RECORD_KEYS:
        fleet->keys = record;
        return 0;
    case RECORD_INCIDENT:
        return index_incident(fleet, record, error);
    case RECORD_ROTATION:
        return index_in_order(&fleet->rotations, record, ((const Rotation *)record)->id, "rotation", error);
    case RECORD_ROTATION_PART:
        return index_rotation_part(fleet, record, error);
    case RECORD_NODE:
        index_node(fleet, record);
        return 0;
    case RECORD_PROFILE:
        return index_profile(fleet, record, error);
    case RECORD_SANDBOX:
        return index_sandbox(fleet, record, error);
    case RECORD_RELOCATION:
        return index_relocation(fleet, record, error);
    case RECORD_TRAFFIC:
        index_traffic(fleet, record);
        return 0;
    case RECORD_SECRET:
        return index_secret(fleet, record, error);
    case RECORD_HOLDING:
        return index_holding(fleet, record, error);
    case RECORD_EVENT:
        vector_push(&fleet->events, record);
        return 0;
    case RECORD_ROLLOUT:
        return index_rollout(fleet, record, error);
    default:
        fleet->has_containment |= kind == RECORD_KERNEL && !isempty(((const Kernel *)record)->containment);
        if (kind == RECORD_TENANT)
            map_put(&fleet->tenants_by_name, ((const Tenant *)record)->name, record);
        totals_count_belonging(fleet, kind, record, 1);
        map = simple_index(fleet, kind, record, &key);
        map_put(map, key, record);
        return 0;
    }
}

static void note_change(Fleet *fleet, Change change, RecordKind kind, void *record) {
    if (kind == RECORD_SANDBOX) {
        totals_remove_sandbox(fleet, record);
        totals_add_sandbox(fleet, record);
        ((const Sandbox *)record)->placement.node->revision++;
    } else if (kind == RECORD_RELOCATION) {
        totals_remove_relocation(record);
        totals_add_relocation(record);
    } else if (kind == RECORD_NODE) {
        ((Node *)record)->revision++;
        ((Node *)record)->own_revision++;
    }

    if (fleet->observer)
        fleet->observer(change, kind, record, fleet->userdata);
}

void fleet_save(Fleet *fleet, RecordKind kind, void *record) {
    note_change(fleet, CHANGE_SAVED, kind, record);
}

void fleet_touch(Fleet *fleet, RecordKind kind, void *record) {
    note_change(fleet, CHANGE_TOUCHED, kind, record);
}

void fleet_add(Fleet *fleet, RecordKind kind, void *record) {
    int r = fleet_index(fleet, kind, record, NULL);

    assert(r == 0);
    fleet_save(fleet, kind, record);
}

void fleet_delete(Fleet *fleet, RecordKind kind, void *record) {
    if (kind == RECORD_TRAFFIC)
        totals_count_traffic(fleet, record, -1);
    if (kind == RECORD_TENANT)
        map_remove(&fleet->tenants_by_name, ((const Tenant *)record)->name);
    totals_count_belonging(fleet, kind, record, -1);

    if (kind == RECORD_SANDBOX)
        unindex_sandbox(fleet, record);
    else if (kind == RECORD_RELOCATION)
        unindex_relocation(fleet, record);
    else if (kind == RECORD_HOLDING)
        unindex_holding(record);
    else if (kind != RECORD_EVENT && kind != RECORD_AUDIT) {
        const char *key;
        Map *map = simple_index(fleet, kind, record, &key);

        map_remove(map, key);
    }

    if (fleet->observer)
        fleet->observer(CHANGE_DELETED, kind, record, fleet->userdata);
    if (kind == RECORD_SANDBOX)
        fleet_release_profile(fleet, ((const Sandbox *)record)->settings.profile);
    record_free(kind, record);
}

void fleet_release_profile(Fleet *fleet, const Profile *profile) {
    Profile *own = (Profile *)profile;

    if (--own->sandboxes == 0)
        fleet_delete(fleet, RECORD_PROFILE, own);
}

void fleet_refresh_profiles(Fleet *fleet) {
    bool any_has_changed = false;

    MAP_FOREACH(Profile, profile, &fleet->profiles) {
        profile_derive(profile, &fleet->policies, &fleet->secrets);
        any_has_changed |= profile->has_changed;
    }
    if (!any_has_changed)
        return;

    MAP_FOREACH(Sandbox, sandbox, &fleet->sandboxes)
        if (sandbox->settings.profile->has_changed)
            fleet_touch(fleet, RECORD_SANDBOX, sandbox);
}

const Incident *fleet_find_drill(const Fleet *fleet, const char *name) {
    const Sandbox *sandbox = sorted_map_get(&fleet->sandboxes_by_name, name);

    VECTOR_FOREACH(const Incident, drill, &fleet->drills)
        if (streq(drill->drill_name, name) || (sandbox && sandbox->drill == drill->id))
            return drill;
    return NULL;
}

static void free_records(Map *map, RecordKind kind) {
    MAP_FOREACH(void, record, map)
        record_free(kind, record);
    map_done(map);
}

static void free_ordered_records(Vector *records, RecordKind kind) {
    VECTOR_FOREACH(void, record, records)
        record_free(kind, record);
    vector_done(records);
}

void fleet_done(Fleet *fleet) {
    MAP_FOREACH(Node, node, &fleet->nodes) {
        free_records(&node->holdings, RECORD_HOLDING);
        map_done(&node->sandboxes);
        vector_done(&node->slots);
        message_free(node->report);
        ARRAY_FOREACH(count, node->by_kernel, node->by_kernel_count)
            shared_text_release(count->kernel);
        free(node->by_kernel);
    }

    free_ordered_records(&fleet->rollouts, RECORD_ROLLOUT);
    free_ordered_records(&fleet->events, RECORD_EVENT);
    free_ordered_records(&fleet->incidents, RECORD_INCIDENT);
    free_ordered_records(&fleet->rotations, RECORD_ROTATION);
    free_records(&fleet->relocations, RECORD_RELOCATION);
    free_records(&fleet->previews, RECORD_PREVIEW);
    free_records(&fleet->host_releases, RECORD_HOST_RELEASE);
    free_records(&fleet->custody, RECORD_CUSTODY);
    free_records(&fleet->revocations, RECORD_REVOCATION);
    free_records(&fleet->bookmarks, RECORD_BOOKMARK);
    free_records(&fleet->containments, RECORD_CONTAINMENT);
    free_records(&fleet->narrowed_policies, RECORD_POLICY);
    free_records(&fleet->tokens, RECORD_TOKEN);
    free_records(&fleet->nodes, RECORD_NODE);
    free_records(&fleet->kernels, RECORD_KERNEL);
    free_records(&fleet->images, RECORD_IMAGE);
    free_records(&fleet->channels, RECORD_CHANNEL);
    free_records(&fleet->feeds, RECORD_FEED);
    free_records(&fleet->policies, RECORD_POLICY);
    free_records(&fleet->secrets, RECORD_SECRET);
    free_records(&fleet->alarms, RECORD_ALARM);
    free_records(&fleet->traffic, RECORD_TRAFFIC);
    free_records(&fleet->tracked, RECORD_TRACKED);
    free_records(&fleet->decisions, RECORD_DECISION);
    free_records(&fleet->sandboxes, RECORD_SANDBOX);
    free_records(&fleet->profiles, RECORD_PROFILE);
    free_records(&fleet->tenants, RECORD_TENANT);
    record_free(RECORD_KEYS, TAKE_PTR(fleet->keys));
    record_free(RECORD_IDENTITY, TAKE_PTR(fleet->identity));

    map_done(&fleet->nodes_by_key);
    map_done(&fleet->nodes_by_token);
    map_done(&fleet->quarantined_by_key);
    map_done(&fleet->quarantined_by_token);
    sorted_map_done(&fleet->sandboxes_by_name);
    map_done(&fleet->slots);
    map_done(&fleet->quarantined);
    map_done(&fleet->tenants_by_name);
    map_free_values(&fleet->loads);
    MAP_FOREACH(TrafficShare, share, &fleet->traffic_shares)
        map_done(&share->lines);
    map_free_values(&fleet->traffic_shares);
    vector_done(&fleet->tenants_with_unsaved_usage);
    vector_done(&fleet->drills);
}
