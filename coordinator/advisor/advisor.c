#include "coordinator/advisor/advisor.h"

#include "coordinator/model/paths.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/worker.h"

typedef struct Slot {
    char *name;
    Feed *feed; /* NULL if it could not be loaded */
    Error error;
} Slot;

struct Advisor {
    Worker *worker;

    /* The thread's. */
    Map slots;              /* by name */
    Map tracked, decisions; /* by id */
    Knowledge knowledge;
    Map judgements; /* by kernel digest */
};

static void rejoin(Advisor *advisor) {
    _cleanup_vector_ Vector slots = map_values(&advisor->slots), feeds = {0};
    _cleanup_vector_ Vector tracked = map_values(&advisor->tracked), decisions = map_values(&advisor->decisions);

    MAP_FOREACH(Judgements, judgements, &advisor->judgements) {
        judgements_done(judgements);
        free(judgements);
    }
    map_done(&advisor->judgements);

    VECTOR_FOREACH(const Slot, slot, &slots)
        if (slot->feed)
            vector_push(&feeds, slot->feed);

    knowledge_done(&advisor->knowledge);
    advisor->knowledge = knowledge_join(&feeds, &(Notes){.tracked = tracked, .decisions = decisions});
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
    rejoin(advisor);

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

    if (advisor->knowledge.cves.count == 0)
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

int advisor_judgements(Advisor *advisor, const char *kernel_digest, const Judgements **ret, Error *error) {
    Judgements *judgements = map_get(&advisor->judgements, kernel_digest);

    if (!judgements) {
        _cleanup_(subject_done) Subject subject = {0};
        int r = advisor_read_subject(kernel_digest, &subject, error);

        if (r < 0)
            return r;

        judgements = new0(Judgements);
        *judgements = judge_all(&advisor->knowledge, &subject);
        map_put(&advisor->judgements, judgements->digest.hex, judgements);
    }

    *ret = judgements;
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
    rejoin(advisor);
}

void advisor_note(Advisor *advisor, Change change, RecordKind kind, const void *record) {
    if (kind == RECORD_TRACKED || kind == RECORD_DECISION)
        advisor_submit(advisor, apply_note, free,
                       xmemdup(
                           &(Note){
                               .advisor = advisor,
                               .change = change,
                               .kind = kind,
                               .record = record_copy(kind, record),
                           },
                           sizeof(Note)));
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
    rejoin(loading->advisor);
}

Advisor *advisor_new(sd_event *event, const Fleet *fleet) {
    Advisor *advisor = new0(Advisor);
    Loading *loading = new0(Loading);

    loading->advisor = advisor;
    MAP_FOREACH(const FeedSource, source, &fleet->feeds)
        vector_push(&loading->sources, record_copy(RECORD_FEED, source));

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
