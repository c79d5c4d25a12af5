#include "coordinator/link/updates.h"

#include "coordinator/fleet/containment.h"
#include "coordinator/fleet/spec.h"
#include "coordinator/kernels/channels.h"
#include "coordinator/kernels/kernels.h"
#include "coordinator/rollout/slots.h"
#include "coordinator/secrets/delivery.h"
#include "lib/base/text.h"

#define CHANGES_MAX 64

/* How many sandboxes may be in the snapshots and whole reports that one commit lets out. */
#define BULK_PER_COMMIT 2000

void updates_note_peer(Hub *hub, Peer *peer) {
    if (!TAKE_VALUE(peer->has_updates, true))
        vector_push(&hub->peers_with_updates, peer);
    hub->on_wants_flush(hub->userdata);
}

static void note_sandbox(Hub *hub, Change change, Sandbox *sandbox) {
    Node *node = sandbox->placement.node;
    Peer *peer = node->peer;
    SandboxSpec spec = sandbox_spec(sandbox);
    uint64_t hash = change >= CHANGE_LEAVING || sandbox_is_unconfirmed(sandbox) ? 0 : link_hash_message(&spec);
    uint64_t difference = TAKE_VALUE(sandbox->spec_hash, hash) ^ hash;

    node->specs_digest ^= difference;
    if (difference == 0 || !peer)
        return;

    /* Past a few, a snapshot is quicker to make than a list is to keep. */
    peer->needs_snapshot |= peer->changed.count == CHANGES_MAX;
    if (change >= CHANGE_LEAVING)
        strings_add(&peer->forgotten, sandbox->id);
    else if (!peer->needs_snapshot && !strings_contain(&peer->changed, sandbox->id))
        strings_add(&peer->changed, sandbox->id);
    updates_note_peer(hub, peer);
}

static void note_all_peers(Hub *hub) {
    MAP_FOREACH(Node, node, &hub->fleet->nodes)
        if (node->peer)
            updates_note_peer(hub, node->peer);
}

void updates_note_keys(Hub *hub, const Node *node) {
    if (node->peer && node->peer->keys_hash != delivery_hash(node))
        updates_note_peer(hub, node->peer);
}

static SignedRevocation revocation_message(const Revocation *revocation) {
    SignedRevocation message = SIGNED_REVOCATION__INIT;

    message.kernel = revocation->kernel;
    message.signature = revocation->signature;
    return message;
}

/* They are few and seldom change, so they travel only in snapshots. */
static void note_revocations(Hub *hub) {
    hub->revoked_hash = 0;
    MAP_FOREACH(const Revocation, revocation, &hub->fleet->revocations) {
        SignedRevocation message = revocation_message(revocation);

        hub->revoked_hash ^= link_hash_message(&message);
    }

    MAP_FOREACH(Node, node, &hub->fleet->nodes)
        if (node->peer) {
            node->peer->needs_snapshot = true;
            updates_note_peer(hub, node->peer);
        }
}

static void note_kernel(Hub *hub) {
    MAP_FOREACH(Node, node, &hub->fleet->nodes)
        if (node->peer && TAKE_VALUE(node->has_unknown_kernel, false)) {
            node->peer->needs_report = true;
            updates_note_peer(hub, node->peer);
        }
}

void updates_note(Hub *hub, Change change, RecordKind kind, void *record) {
    if (kind == RECORD_SANDBOX) {
        note_sandbox(hub, change, record);
        updates_note_keys(hub, ((const Sandbox *)record)->placement.node);
    } else if (kind == RECORD_NODE)
        updates_note_keys(hub, record);
    else if (kind == RECORD_KERNEL)
        note_kernel(hub);
    else if (kind == RECORD_ROTATION)
        note_all_peers(hub);
    else if (kind == RECORD_REVOCATION)
        note_revocations(hub);
    else if (kind == RECORD_SECRET)
        MAP_FOREACH(const Holding, holding, &((const Secret *)record)->holdings)
            updates_note_keys(hub, holding->node);

    hub->staged_may_have_changed |= kind == RECORD_CHANNEL || kind == RECORD_ROLLOUT || kind == RECORD_REVOCATION;
}

static void update_staged_kernels(Hub *hub) {
    _cleanup_vector_ Vector digests = channels_kernels_to_stage(hub->fleet);
    const char *kernel = channel_boot_kernel(map_get(&hub->fleet->channels, DEFAULT_CHANNEL));
    const char *spare = kernel_is_usable(hub->fleet, kernel) ? kernel : "";
    uint64_t hash = link_hash_spare_kernel(spare);

    VECTOR_FOREACH(const char, digest, &digests)
        hash ^= link_hash_text(digest);
    if (TAKE_VALUE(hub->staged_hash, hash) == hash)
        return;

    STRING_COPY(hub->spare_kernel.hex, spare);
    strings_done(&hub->staged_kernels);
    VECTOR_FOREACH(const char, digest, &digests)
        strings_add(&hub->staged_kernels, digest);
    note_all_peers(hub);
}

static void add_policy(Vector *policies, const StoredPolicy *policy) {
    PolicyText text = POLICY_TEXT__INIT;

    VECTOR_FOREACH(const PolicyText, added, policies)
        if (added->digest == policy->digest)
            return;

    text.digest = policy->digest;
    text.text = policy->text;
    vector_push(policies, xmemdup(&text, sizeof(text)));
}

/* NULL if it has been sent them. */
static SealedKeys *take_new_keys(const Hub *hub, Peer *peer) {
    uint64_t hash = delivery_hash(peer->node);

    return TAKE_VALUE(peer->keys_hash, hash) != hash && hash != 0 ? delivery_seal(hub->vault, peer->node) : NULL;
}

static Vector list_revocations(const Fleet *fleet) {
    Vector list = {0};

    MAP_FOREACH(const Revocation, revocation, &fleet->revocations) {
        SignedRevocation message = revocation_message(revocation);

        vector_push(&list, xmemdup(&message, sizeof(message)));
    }
    return list;
}

Clearance *updates_clearance(const Node *node, Clearance *clearance, Vector *ids) {
    *ids = slots_list_cleared(node);
    clearance->sandboxes = (char **)ids->items;
    clearance->n_sandboxes = ids->count;
    clearance->until_usec = node->clock_usec + CLEARANCE_USEC;
    return ids->count > 0 ? clearance : NULL;
}

static void queue_update(Hub *hub, Peer *peer) {
    const Map *sandboxes = &peer->node->sandboxes;
    _cleanup_free_ SandboxSpec *specs =
        xcalloc(peer->needs_snapshot ? sandboxes->count : peer->changed.count, sizeof(SandboxSpec));
    _cleanup_strings_ Vector changed = TAKE_STRUCT(peer->changed), forgotten = TAKE_STRUCT(peer->forgotten);
    _cleanup_vector_ Vector list = {0}, cleared = {0};
    _cleanup_strings_ Vector policies = {0},
                             revocations = peer->needs_snapshot ? list_revocations(hub->fleet) : (Vector){0};
    _cleanup_message_ SealedKeys *keys = take_new_keys(hub, peer);
    Rounds rounds = node_rounds_message(&hub->fleet->identity->rounds);
    Clearance clearance = CLEARANCE__INIT;
    Desired desired = DESIRED__INIT;
    ToNode message = TO_NODE__INIT;

    desired.snapshot = TAKE_VALUE(peer->needs_snapshot, false);
    for (size_t i = 0; i < (desired.snapshot ? sandboxes->count : changed.count); i++) {
        const Sandbox *sandbox = desired.snapshot ? sandboxes->entries[i].value : map_get(sandboxes, changed.items[i]);

        if (!sandbox || sandbox_is_unconfirmed(sandbox))
            continue;

        specs[list.count] = sandbox_spec(sandbox);
        vector_push(&list, &specs[list.count]);
        if (sandbox_policy_in_force(hub->fleet, sandbox))
            add_policy(&policies, sandbox_policy_in_force(hub->fleet, sandbox));
    }

    desired.generation = ++peer->generation;
    desired.sandboxes = (SandboxSpec **)list.items;
    desired.n_sandboxes = list.count;
    desired.policies = (PolicyText **)policies.items;
    desired.n_policies = policies.count;
    desired.forgotten = (char **)forgotten.items;
    desired.n_forgotten = forgotten.count;
    desired.kernels = (char **)hub->staged_kernels.items;
    desired.n_kernels = hub->staged_kernels.count;
    desired.revocations = (SignedRevocation **)revocations.items;
    desired.n_revocations = revocations.count;
    desired.spare_kernel = hub->spare_kernel.hex;

    message.desired = &desired;
    message.rounds = &rounds;
    message.keys = keys;
    message.clearance = updates_clearance(peer->node, &clearance, &cleared);
    message.lease_until_usec = keys ? peer->node->clock_usec + hub->lease_usec : 0;
    message.send_report = TAKE_VALUE(peer->needs_report, false);
    message.send_node_report = TAKE_VALUE(peer->needs_node_report, false);
    peer->has_updates = false;

    /* One that is shut out is told to freeze and to drop its keys, in case it is honest, and then nothing more. */
    if (!node_is_enrolled(peer->node))
        message.lease_until_usec = 1;
    if (TAKE_VALUE(peer->has_ended, !node_is_enrolled(peer->node)) && peer->has_ended)
        return;

    hub_send_after_commit(hub, peer, &message);
}

/* A whole fleet may need them at once. So snapshots and whole reports take turns, at the pace of the store. */
void updates_flush(Hub *hub) {
    _cleanup_vector_ Vector peers = {0};
    size_t room = BULK_PER_COMMIT;

    if (TAKE_VALUE(hub->staged_may_have_changed, false))
        update_staged_kernels(hub);

    peers = TAKE_STRUCT(hub->peers_with_updates);
    VECTOR_FOREACH(Peer, peer, &peers) {
        bool is_bulk = peer->needs_snapshot || peer->needs_report;

        if (is_bulk && room == 0) {
            vector_push(&hub->peers_with_updates, peer);
            continue;
        }

        room -= is_bulk ? MIN(room, peer->node->sandboxes.count) : 0;
        queue_update(hub, peer);
    }

    if (hub->peers_with_updates.count > 0)
        store_after_commit(hub->store, hub->on_wants_flush, hub->userdata);
}

void updates_start(Hub *hub) {
    MAP_FOREACH(Sandbox, sandbox, &hub->fleet->sandboxes)
        note_sandbox(hub, CHANGE_TOUCHED, sandbox);
    update_staged_kernels(hub);
    note_revocations(hub);
}
