#include "coordinator/advisor/advisor.h"

#include "coordinator/kernels/channels.h"
#include "coordinator/model/paths.h"
#include "kernel-builds/triage/wanted-diffs.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/worker.h"

typedef struct Slot {
    char *name;
    Feed *feed; /* NULL if it could not be loaded */
    Error error;
} Slot;

typedef struct Published {
    Digest digest;
    KernelVersion version;
    usec_t built_usec;
    bool is_revoked;
} Published;

struct Advisor {
    Worker *worker;

    /* The thread's. */
    Map slots;              /* by name */
    Map tracked, decisions; /* by id */
    Map kernels;            /* of Published, by digest */
    Knowledge knowledge;
    bool is_joined;
    Map judgements; /* by kernel digest */
};

/* What was worked out is worked out again when it is next asked for. */
static void forget(Advisor *advisor) {
    MAP_FOREACH(Judgements, judgements, &advisor->judgements)
        judgements_done(judgements);
    map_free_values(&advisor->judgements);

    knowledge_done(&advisor->knowledge);
    advisor->is_joined = false;
}

static const Knowledge *join(Advisor *advisor) {
    _cleanup_vector_ Vector slots = {0}, feeds = {0}, tracked = {0}, decisions = {0};

    if (TAKE_VALUE(advisor->is_joined, true))
        return &advisor->knowledge;

    slots = map_values(&advisor->slots);
    tracked = map_values(&advisor->tracked);
    decisions = map_values(&advisor->decisions);
    VECTOR_FOREACH(const Slot, slot, &slots)
        if (slot->feed)
            vector_push(&feeds, slot->feed);

    advisor->knowledge = knowledge_join(&feeds, &(Notes){.tracked = tracked, .decisions = decisions});
    return &advisor->knowledge;
}

static Slot *add_slot(Advisor *advisor, const char *name, Feed *feed) {
    Slot *slot = new0(Slot);

    slot->name = xstrdup(name);
    slot->feed = feed;
    map_put(&advisor->slots, slot->name, slot);
    return slot;
}

void advisor_set_feed(Advisor *advisor, const char *name, Feed *feed) {
    _cleanup_free_ Slot *old = map_remove(&advisor->slots, name);

    if (feed)
        add_slot(advisor, name, feed);
    forget(advisor);

    if (old) {
        feed_free(old->feed);
        free(old->name);
    }
}

const Feed *advisor_feed(const Advisor *advisor, const char *name) {
    const Slot *slot = map_get(&advisor->slots, name);

    return slot ? slot->feed : NULL;
}

int advisor_knowledge(Advisor *advisor, const Knowledge **ret, Error *error) {
    MAP_FOREACH(const Slot, slot, &advisor->slots)
        if (!slot->feed)
            return error_set(error, -EIO, "feed %s must be added or synced again: %s", slot->name, slot->error.message);

    if (join(advisor)->cves.count == 0)
        return error_set(error, -EBUSY, "there are no advisories yet; see `refit feed add`");

    *ret = &advisor->knowledge;
    return 0;
}

static int read_subject(const char *kernel_digest, Subject *subject, Error *error) {
    _cleanup_free_ char *path = path_join(KERNELS_FOLDER, kernel_digest);
    int r;

    r = subject_from_bundle(path, subject, error);
    if (r < 0)
        return r;

    if (!streq(subject->digest.hex, kernel_digest))
        return error_set(error, -EIO, "its file holds another kernel");
    return 0;
}

int advisor_read_subject(const char *kernel_digest, Subject *subject, Error *error) {
    if (read_subject(kernel_digest, subject, error) < 0)
        return error_prefix(error, -EIO, "cannot judge kernel " DIGEST_SHORT "; publish it again", kernel_digest);
    return 0;
}

static bool is_newer(const Published *kernel, const Published *other) {
    int order = kernel_version_compare(kernel->version, other->version);

    return order > 0 || (order == 0 && kernel->built_usec > other->built_usec);
}

/* What the newest kernel on the same branch has fixed is only a rollout away. */
static void note_newest_build(Advisor *advisor, Judgements *judgements) {
    const Published *own = map_get(&advisor->kernels, judgements->digest.hex), *newest = own;
    const Judgements *newer;

    if (!own)
        return;

    MAP_FOREACH(const Published, kernel, &advisor->kernels)
        if (!kernel->is_revoked && kernel_version_same_branch(kernel->version, own->version) &&
            is_newer(kernel, newest))
            newest = kernel;
    if (newest != own && advisor_judgements(advisor, newest->digest.hex, &newer, &(Error){0}) >= 0)
        judgements_note_newer(judgements, newer);
}

int advisor_judgements(Advisor *advisor, const char *kernel_digest, const Judgements **ret, Error *error) {
    Judgements *judgements = map_get(&advisor->judgements, kernel_digest);

    if (!judgements) {
        _cleanup_(subject_done) Subject subject = {0};
        int r = advisor_read_subject(kernel_digest, &subject, error);

        if (r < 0)
            return r;

        judgements = new0(Judgements);
        *judgements = judge_all(join(advisor), &subject);
        note_newest_build(advisor, judgements);
        map_put(&advisor->judgements, judgements->digest.hex, judgements);
    }

    *ret = judgements;
    return 0;
}

Vector advisor_list_current_kernels(const Fleet *fleet) {
    _cleanup_vector_ Vector staged = channels_kernels_to_stage(fleet);
    const Kernel *last = NULL;
    Vector digests = {0};

    VECTOR_FOREACH(const char, digest, &staged)
        strings_add(&digests, digest);
    MAP_FOREACH(const Kernel, kernel, &fleet->kernels)
        if (!last || kernel->published_usec > last->published_usec)
            last = kernel;
    if (last && !strings_contain(&digests, last->digest))
        strings_add(&digests, last->digest);
    return digests;
}

int advisor_list_wanted_diffs(Advisor *advisor, const Vector *kernel_digests, json_t **ret, Error *error) {
    _cleanup_json_ json_t *wanted = json_object();

    VECTOR_FOREACH(const char, digest, kernel_digests) {
        const Judgements *judgements;
        int r;

        r = advisor_judgements(advisor, digest, &judgements, error);
        if (r < 0)
            return r;

        list_wanted_diffs(join(advisor), judgements, wanted);
    }

    *ret = TAKE_PTR(wanted);
    return 0;
}

void advisor_submit(Advisor *advisor, Callback run, Callback done, void *job) {
    worker_submit(advisor->worker, run, done, job);
}

typedef struct Note {
    Advisor *advisor;
    Change change;
    RecordKind kind;
    void *record;
} Note;

static void add_tracked(Advisor *advisor, const TrackedCve *tracked) {
    _cleanup_json_ json_t *saved = NULL;
    Advisory *advisory;

    json_parse("", tracked->advisory, strlen(tracked->advisory), &saved, NULL);
    advisory = advisory_load(saved);
    STRING_COPY(advisory->id, tracked->id);
    map_put(&advisor->tracked, advisory->id, advisory);
}

/* False if it was known. */
static bool add_kernel(Advisor *advisor, const Kernel *kernel) {
    Published *published;

    if (map_get(&advisor->kernels, kernel->digest))
        return false;

    published = xmemdup(&(Published){.built_usec = kernel->built_usec}, sizeof(Published));
    STRING_COPY(published->digest.hex, kernel->digest);
    kernel_version_parse(kernel->version, &published->version);
    map_put(&advisor->kernels, published->digest.hex, published);
    return true;
}

static bool add_revocation(Advisor *advisor, const Revocation *revocation) {
    Published *published = map_get(&advisor->kernels, revocation->kernel);

    return published && !TAKE_VALUE(published->is_revoked, true);
}

static void apply_kernel_note(void *job) {
    Note *note = job;

    if (note->kind == RECORD_KERNEL ? add_kernel(note->advisor, note->record)
                                    : add_revocation(note->advisor, note->record))
        forget(note->advisor);
    record_free(note->kind, note->record);
}

static void apply_note(void *job) {
    Note *note = job;
    Advisor *advisor = note->advisor;

    if (note->kind == RECORD_TRACKED) {
        const TrackedCve *tracked = note->record;

        advisory_free(map_remove(&advisor->tracked, tracked->id));
        if (note->change == CHANGE_SAVED)
            add_tracked(advisor, tracked);
    } else {
        const Decision *decision = note->record;

        record_free(RECORD_DECISION, map_remove(&advisor->decisions, decision->id));
        if (note->change == CHANGE_SAVED)
            map_put(&advisor->decisions, decision->id, TAKE_PTR(note->record));
    }

    record_free(note->kind, note->record);
    forget(advisor);
}

void advisor_note(Advisor *advisor, Change change, RecordKind kind, const void *record) {
    bool is_about_kernel = kind == RECORD_KERNEL || kind == RECORD_REVOCATION;
    Note *note;

    if (!is_about_kernel && kind != RECORD_TRACKED && kind != RECORD_DECISION)
        return;

    note = new0(Note);
    *note = (Note){.advisor = advisor, .change = change, .kind = kind, .record = record_copy(kind, record)};
    advisor_submit(advisor, is_about_kernel ? apply_kernel_note : apply_note, free, note);
}

typedef struct Loading {
    Advisor *advisor;
    Vector sources;
} Loading;

static void load_feeds(void *job) {
    Loading *loading = job;

    VECTOR_FOREACH(FeedSource, source, &loading->sources) {
        _cleanup_free_ char *path = path_join(FEEDS_FOLDER, source->revision);
        Slot *slot = add_slot(loading->advisor, source->name, NULL);

        if (feed_load(path, source->kind, &slot->feed, &slot->error) < 0)
            log_error("cannot load feed %s: %s", source->name, slot->error.message);
        record_free(RECORD_FEED, source);
    }

    vector_done(&loading->sources);
    forget(loading->advisor);
}

Advisor *advisor_new(sd_event *event, const Fleet *fleet) {
    Advisor *advisor = new0(Advisor);
    Loading *loading = new0(Loading);

    loading->advisor = advisor;
    MAP_FOREACH(const FeedSource, source, &fleet->feeds)
        vector_push(&loading->sources, record_copy(RECORD_FEED, source));

    MAP_FOREACH(const Kernel, kernel, &fleet->kernels)
        add_kernel(advisor, kernel);
    MAP_FOREACH(const Revocation, revocation, &fleet->revocations)
        add_revocation(advisor, revocation);
    MAP_FOREACH(const TrackedCve, tracked, &fleet->tracked)
        add_tracked(advisor, tracked);
    MAP_FOREACH(const Decision, decision, &fleet->decisions) {
        Decision *copy = record_copy(RECORD_DECISION, decision);

        map_put(&advisor->decisions, copy->id, copy);
    }

    advisor->worker = worker_new(event, 1);
    advisor_submit(advisor, load_feeds, free, loading);
    return advisor;
}
