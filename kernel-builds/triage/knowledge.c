#include "kernel-builds/triage/knowledge.h"

#include "kernel-builds/triage/early-cves.h"
#include "kernel-builds/triage/record-text.h"
#include "lib/base/text.h"

static Cve *find_or_add(Knowledge *knowledge, const char *id) {
    Cve *cve = map_get(&knowledge->by_id, id);

    if (!cve) {
        cve = new0(Cve);
        cve->id = id;
        map_put(&knowledge->by_id, id, cve);
    }
    return cve;
}

static void note_disclosure(Cve *cve, usec_t time, const char *source, bool at_latest) {
    if (time == 0 || (cve->disclosed_usec > 0 && cve->disclosed_usec <= time))
        return;

    cve->disclosed_usec = time;
    cve->disclosure_source = source;
    cve->disclosed_at_latest = at_latest;
}

static void add_records(Knowledge *knowledge, const Feed *feed) {
    vector_push(&knowledge->feeds, feed);
    knowledge->has_records |= feed->kind == FEED_RECORDS;

    MAP_FOREACH(const Advisory, advisory, &feed->advisories) {
        Cve *cve = find_or_add(knowledge, advisory->id);

        if (!cve->advisory || (!advisory->defect && (cve->advisory->defect || feed->as_of_usec >= cve->as_of_usec))) {
            cve->advisory = advisory;
            cve->as_of_usec = feed->as_of_usec;
        }
        note_disclosure(cve, advisory->published_usec, "its record", false);
        note_disclosure(cve, advisory->arrived ? advisory->seen_usec : 0, "first sync with it", true);
    }
    MAP_FOREACH(const DebianFix, fix, &feed->debian_fixes)
        find_or_add(knowledge, fix->id)->debian_fix = fix;

    MAP_FOREACH(const Diff, diff, &feed->diffs)
        map_put(&knowledge->diffs, diff->commit, diff);

    MAP_FOREACH(const Release, release, &feed->releases) {
        const Release *known = map_get(&knowledge->releases, release->version);

        if (!known || known->is_upload || !release->is_upload)
            map_put(&knowledge->releases, release->version, release);
    }
}

/* Makes up a record for an exploited CVE that another CNA assigned, and that the kernel's therefore lacks. If the
 * record has no versions, the verdict is `review`. */
static void add_unrecorded(Knowledge *knowledge, const Mention *mention) {
    Cve *cve = map_get(&knowledge->by_id, mention->id);
    Advisory *advisory;

    if (cve && cve->advisory)
        return;

    advisory = early_cve_advisory(mention->id);
    if (!advisory && !cve && mention->product == PRODUCT_LINUX) {
        advisory = advisory_new(mention->id);
        advisory->title = xstrdup("KEV lists it for the Linux kernel, and no feed has its record");
    }
    if (!advisory)
        return;

    vector_push(&knowledge->merged, advisory);
    cve = find_or_add(knowledge, advisory->id);
    cve->advisory = advisory;
    note_disclosure(cve, mention->time_usec, "listed as exploited", true);
}

static bool names_commit(const Advisory *advisory, const char *commit) {
    ARRAY_FOREACH(range, advisory->ranges, advisory->range_count)
        if (streq(range->fix_commit, commit))
            return true;
    return false;
}

/* The record decides the versions. What was entered by hand adds its files, its commits and its priority. */
static Advisory *merge(const Advisory *record, const Advisory *tracked) {
    Advisory *merged = advisory_copy(record);

    ARRAY_FOREACH(range, tracked->ranges, tracked->range_count)
        if (record->range_count == 0)
            advisory_add_range(merged, range->introduced, range->fixed, range->fix_commit);
        else if (!isempty(range->fix_commit) && !names_commit(record, range->fix_commit))
            advisory_add_range(merged, record->ranges[0].introduced, (KernelVersion){0}, range->fix_commit);

    VECTOR_FOREACH(const char, file, &tracked->files)
        advisory_add_file(merged, file);
    if (!merged->title && tracked->title)
        merged->title = xstrdup(tracked->title);

    merged->given_priority = tracked->given_priority;
    merged->seen_usec = MIN(record->seen_usec, tracked->seen_usec);
    return merged;
}

static void add_notes(Knowledge *knowledge, const Notes *notes) {
    VECTOR_FOREACH(const Advisory, tracked, &notes->tracked) {
        Cve *cve = find_or_add(knowledge, tracked->id);

        if (cve->advisory) {
            cve->advisory = merge(cve->advisory, tracked);
            vector_push(&knowledge->merged, cve->advisory);
        } else
            cve->advisory = tracked;

        cve->is_tracked = true;
        note_disclosure(cve, tracked->published_usec, "added by hand", false);
        note_disclosure(cve, tracked->seen_usec, "added by hand", true);
    }

    VECTOR_FOREACH(const Decision, decision, &notes->decisions) {
        Cve *cve = map_get(&knowledge->by_id, decision->cve);

        if (cve)
            vector_push(&cve->decisions, decision);
    }
}

static void mark_exploited(Knowledge *knowledge, const Feed *feed, const Mention *mention) {
    Cve *cve = map_get(&knowledge->by_id, mention->id);
    bool is_catalogue = feed->as_of_usec > 0 || mention->product != PRODUCT_UNSTATED;

    /* The KEV catalogue is mostly about other software. An operator's list is about the kernel. */
    if (!cve) {
        if (!is_catalogue)
            vector_push(&knowledge->unjudged, mention->id);
        return;
    }

    cve->listed_usec = MAX(cve->listed_usec, mention->time_usec);
    cve->assessment = (Assessment){
        .priority = PRIORITY_EXPLOITED,
        .reason = is_catalogue ? "it is in the KEV catalogue" : "it is on a list of exploited CVEs",
    };
}

static void add_mentions(Knowledge *knowledge, const Feed *feed) {
    knowledge->has_exploited_list |= feed->kind == FEED_EXPLOITED;

    MAP_FOREACH(const Mention, mention, &feed->mentions) {
        Cve *cve = map_get(&knowledge->by_id, mention->id);

        if (feed->kind == FEED_EXPLOITED)
            mark_exploited(knowledge, feed, mention);
        else if (cve)
            note_disclosure(cve, mention->time_usec, "disclosure dates", false);
    }
}

static Assessment assess(const Cve *cve) {
    if (cve->advisory)
        return advisory_assess(cve->advisory);

    return advisory_assess(&(Advisory){.bug_class = bug_classify(cve->debian_fix->title, NULL)});
}

Knowledge knowledge_join(const Vector *feeds, const Notes *notes) {
    Knowledge knowledge = {.branches = branches_find(feeds)};

    VECTOR_FOREACH(const Feed, feed, feeds)
        add_records(&knowledge, feed);

    /* Add no records while the other feeds have none, so that a list of exploited CVEs alone does not look like a feed
     * of advisories. */
    VECTOR_FOREACH(const Feed, feed, feeds)
        if (feed->kind == FEED_EXPLOITED && knowledge.by_id.count > 0)
            MAP_FOREACH(const Mention, mention, &feed->mentions)
                add_unrecorded(&knowledge, mention);

    if (notes)
        add_notes(&knowledge, notes);

    knowledge.cves = map_values(&knowledge.by_id);
    VECTOR_FOREACH(Cve, cve, &knowledge.cves) {
        cve->index = cve_index;
        cve->assessment = assess(cve);
    }

    VECTOR_FOREACH(const Feed, feed, feeds)
        add_mentions(&knowledge, feed);
    return knowledge;
}

int knowledge_find(const Knowledge *knowledge, const char *text, const Cve **ret, Error *error) {
    char id[CVE_ID_SIZE];
    const Cve *cve;
    int r;

    r = cve_id_parse(text, id, error);
    if (r < 0)
        return r;

    cve = map_get(&knowledge->by_id, id);
    if (!cve)
        return error_set(error, -ENOENT, "no feed has a record of %s; `refit cve add` tracks one by hand", id);

    *ret = cve;
    return 0;
}

const Advisory *cve_advisory_or_empty(const Cve *cve) {
    static const Advisory empty;

    return cve->advisory ? cve->advisory : &empty;
}

const char *cve_title(const Cve *cve) {
    return text_or(cve->advisory ? cve->advisory->title : cve->debian_fix->title, "");
}

bool cve_mentions(const Cve *cve, const char *word) {
    VECTOR_FOREACH(const char, file, &cve_advisory_or_empty(cve)->files)
        if (strcasestr(file, word))
            return true;
    return strcasestr(cve->id, word) || strcasestr(cve_title(cve), word);
}

usec_t cve_known_since(const Cve *cve) {
    if (cve->disclosed_usec > 0)
        return cve->disclosed_usec;

    return cve->advisory ? cve->advisory->seen_usec : cve->debian_fix->uploaded_usec;
}

/* Neither a changelog, which names only some fixes, nor a CVE added by hand makes stale records fresh. */
KernelVersion knowledge_horizon(const Knowledge *knowledge, KernelVersion version) {
    const KnownBranch *branch = branch_of(&knowledge->branches, version);
    KernelVersion horizon = {0};

    if (knowledge->has_records)
        return branch ? branch->head : horizon;

    VECTOR_FOREACH(const Feed, feed, &knowledge->feeds)
        MAP_FOREACH(const DebianFix, fix, &feed->debian_fixes)
            if (kernel_version_same_branch(fix->upstream, version) &&
                kernel_version_compare(fix->upstream, horizon) > 0)
                horizon = fix->upstream;
    return horizon;
}

bool knowledge_reaches(const Knowledge *knowledge, KernelVersion release) {
    const KnownBranch *branch = branch_of(&knowledge->branches, release);

    return branch && kernel_version_compare(release, branch->head) <= 0;
}

usec_t knowledge_as_of(const Knowledge *knowledge, FeedKind kind) {
    usec_t newest = 0;

    VECTOR_FOREACH(const Feed, feed, &knowledge->feeds)
        if (feed->kind == kind)
            newest = MAX(newest, feed->as_of_usec);
    return newest;
}

void knowledge_done(Knowledge *knowledge) {
    VECTOR_FOREACH(Cve, cve, &knowledge->cves) {
        vector_done(&cve->decisions);
        free(cve);
    }
    VECTOR_FOREACH(Advisory, advisory, &knowledge->merged)
        advisory_free(advisory);

    vector_done(&knowledge->merged);
    vector_done(&knowledge->unjudged);
    vector_done(&knowledge->feeds);
    vector_done(&knowledge->cves);
    map_done(&knowledge->by_id);
    map_done(&knowledge->releases);
    map_done(&knowledge->diffs);
    branches_done(&knowledge->branches);
    *knowledge = (Knowledge){0};
}
