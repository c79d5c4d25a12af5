/* Works out what each node has not been told, and sends it once it is stored. */
#include "coordinator/fleet/channels.h"
#include "coordinator/fleet/containment.h"
#include "coordinator/fleet/nodes.h"
#include "coordinator/fleet/sandboxes.h"
#include "coordinator/link/session.h"
#include "coordinator/rollout/slots.h"
#include "coordinator/secrets/delivery.h"
#include "lib/base/text.h"

#define CHANGES_MAX 64

/* How many sandboxes may be in the snapshots and whole reports that one commit lets out. */
#define BULK_PER_COMMIT 2000

void news_note(Hub *hub, Session *session) {
    if (!TAKE_VALUE(session->has_news, true))
        vector_push(&hub->sessions_with_news, session);
    hub->on_wants_flush(hub->userdata);
}

static void note_sandbox(Hub *hub, Change change, Sandbox *sandbox) {
    Node *node = sandbox->home;
    Session *session = node->session;
    SandboxSpec spec = sandbox_spec(sandbox);
    uint64_t hash = change == CHANGE_DELETED || sandbox_is_unconfirmed(sandbox) ? 0 : link_hash_message(&spec);
    uint64_t difference = TAKE_VALUE(sandbox->spec_hash, hash) ^ hash;

    node->specs_digest ^= difference;
    if (difference == 0 || !session)
        return;

    /* Past a few, a snapshot is quicker to make than a list is to keep. */
    session->needs_snapshot |= session->changed.count == CHANGES_MAX;
    if (change == CHANGE_DELETED)
        strings_add(&session->forgotten, sandbox->id);
    else if (!session->needs_snapshot && !strings_contain(&session->changed, sandbox->id))
        strings_add(&session->changed, sandbox->id);
    news_note(hub, session);
}

static void note_news_for_all(Hub *hub) {
    MAP_FOREACH(Node, node, &hub->fleet->nodes)
        if (node->session)
            news_note(hub, node->session);
}

void news_note_keys(Hub *hub, const Node *node) {
    if (node->session && node->session->keys_hash != delivery_hash(node))
        news_note(hub, node->session);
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
        if (node->session) {
            node->session->needs_snapshot = true;
            news_note(hub, node->session);
        }
}

static void note_kernel(Hub *hub) {
    MAP_FOREACH(Node, node, &hub->fleet->nodes)
        if (node->session && TAKE_VALUE(node->has_unknown_kernel, false)) {
            node->session->needs_report = true;
            news_note(hub, node->session);
        }
}

void hub_note(Hub *hub, Change change, RecordKind kind, void *record) {
    if (kind == RECORD_SANDBOX) {
        note_sandbox(hub, change, record);
        news_note_keys(hub, ((const Sandbox *)record)->home);
    } else if (kind == RECORD_NODE)
        news_note_keys(hub, record);
    else if (kind == RECORD_KERNEL)
        note_kernel(hub);
    else if (kind == RECORD_ROTATION)
        note_news_for_all(hub);
    else if (kind == RECORD_REVOCATION)
        note_revocations(hub);
    else if (kind == RECORD_SECRET)
        MAP_FOREACH(const Holding, holding, &((const Secret *)record)->holdings)
            news_note_keys(hub, holding->node);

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
    note_news_for_all(hub);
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
static SealedKeys *take_new_keys(const Hub *hub, Session *session) {
    uint64_t hash = delivery_hash(session->node);

    return TAKE_VALUE(session->keys_hash, hash) != hash && hash != 0 ? delivery_seal(hub->vault, session->node) : NULL;
}

static Vector list_revocations(const Fleet *fleet) {
    Vector list = {0};

    MAP_FOREACH(const Revocation, revocation, &fleet->revocations) {
        SignedRevocation message = revocation_message(revocation);

        vector_push(&list, xmemdup(&message, sizeof(message)));
    }
    return list;
}

Clearance *news_clearance(const Node *node, Clearance *clearance, Vector *ids) {
    *ids = slots_list_cleared(node);
    clearance->sandboxes = (char **)ids->items;
    clearance->n_sandboxes = ids->count;
    clearance->until_usec = node->clock_usec + CLEARANCE_USEC;
    return ids->count > 0 ? clearance : NULL;
}

static void queue_news(Hub *hub, Session *session) {
    const Map *sandboxes = &session->node->sandboxes;
    _cleanup_free_ SandboxSpec *specs =
        xcalloc(session->needs_snapshot ? sandboxes->count : session->changed.count, sizeof(SandboxSpec));
    _cleanup_strings_ Vector changed = TAKE_STRUCT(session->changed), forgotten = TAKE_STRUCT(session->forgotten);
    _cleanup_vector_ Vector list = {0}, cleared = {0};
    _cleanup_strings_ Vector policies = {0},
                             revocations = session->needs_snapshot ? list_revocations(hub->fleet) : (Vector){0};
    _cleanup_message_ SealedKeys *keys = take_new_keys(hub, session);
    Rounds rounds = node_rounds_message(&hub->fleet->identity->rounds);
    Clearance clearance = CLEARANCE__INIT;
    Desired desired = DESIRED__INIT;
    ToNode message = TO_NODE__INIT;

    desired.snapshot = TAKE_VALUE(session->needs_snapshot, false);
    for (size_t i = 0; i < (desired.snapshot ? sandboxes->count : changed.count); i++) {
        const Sandbox *sandbox = desired.snapshot ? sandboxes->entries[i].value : map_get(sandboxes, changed.items[i]);

        if (!sandbox || sandbox_is_unconfirmed(sandbox))
            continue;

        specs[list.count] = sandbox_spec(sandbox);
        vector_push(&list, &specs[list.count]);
        if (sandbox_policy_in_force(hub->fleet, sandbox))
            add_policy(&policies, sandbox_policy_in_force(hub->fleet, sandbox));
    }

    desired.generation = ++session->generation;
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
    message.clearance = news_clearance(session->node, &clearance, &cleared);
    message.lease_until_usec = keys ? session->node->clock_usec + hub->lease_usec : 0;
    message.send_report = TAKE_VALUE(session->needs_report, false);
    message.send_node_report = TAKE_VALUE(session->needs_node_report, false);
    session->has_news = false;

    /* One that is shut out is told to freeze and to drop its keys, in case it is honest, and then nothing more. */
    if (!node_is_enrolled(session->node))
        message.lease_until_usec = 1;
    if (TAKE_VALUE(session->has_ended, !node_is_enrolled(session->node)) && session->has_ended)
        return;

    hub_send_after_commit(hub, session, &message);
}

/* A whole fleet may need them at once. So snapshots and whole reports take turns, at the pace of the store. */
void hub_flush(Hub *hub) {
    _cleanup_vector_ Vector sessions = {0};
    size_t room = store_is_committing(hub->store) ? 0 : BULK_PER_COMMIT;
    bool had_room = room > 0;

    if (TAKE_VALUE(hub->staged_may_have_changed, false))
        update_staged_kernels(hub);

    sessions = TAKE_STRUCT(hub->sessions_with_news);
    VECTOR_FOREACH(Session, session, &sessions) {
        bool is_bulk = session->needs_snapshot || session->needs_report;

        if (is_bulk && room == 0) {
            vector_push(&hub->sessions_with_news, session);
            continue;
        }

        room -= is_bulk ? MIN(room, session->node->sandboxes.count) : 0;
        queue_news(hub, session);
    }

    if (had_room && hub->sessions_with_news.count > 0)
        store_after_commit(hub->store, hub->on_wants_flush, hub->userdata);
}

void news_start(Hub *hub) {
    MAP_FOREACH(Sandbox, sandbox, &hub->fleet->sandboxes)
        note_sandbox(hub, CHANGE_TOUCHED, sandbox);
    update_staged_kernels(hub);
    note_revocations(hub);
}
