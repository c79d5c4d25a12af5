#include "kernel-builds/triage/report.h"

#include "kernel-builds/triage/record-text.h"
#include "lib/base/text.h"

static json_t *json_version(KernelVersion version) {
    return kernel_version_is_set(version) ? json_text(FORMAT_VERSION(version)) : json_null();
}

/* Takes `text`. */
static void add_warning(json_t *warnings, char *text) {
    bool is_new = true;

    JSON_FOREACH(known, warnings)
        is_new &= !streq(json_string_value(known), text);
    if (is_new)
        json_array_append_new(warnings, json_text(text));
    free(text);
}

void triage_add_warnings(const Knowledge *knowledge, const Judgements *judgements, usec_t now, json_t *warnings) {
    KernelVersion horizon = judgements->horizon;

    if (!knowledge->has_records)
        add_warning(warnings,
                    xstrdup("There are no CNA records. Debian's changelog names only some fixes and no unfixed bug, "
                            "so what is really open is unknown."));

    VECTOR_FOREACH(const Feed, feed, &knowledge->feeds)
        if (feed_is_stale(feed->kind, feed->as_of_usec, now))
            add_warning(warnings, xasprintf("The %s is stale: it holds nothing after %.10s.",
                                            feed->kind == FEED_EXPLOITED ? "KEV catalogue" : "feed",
                                            FORMAT_TIME(feed->as_of_usec)));

    if (knowledge->unjudged.count > 0)
        add_warning(
            warnings,
            xasprintf("%s%s listed as exploited, but not judged: no feed has a record. `refit cve add` tracks one.",
                      (const char *)knowledge->unjudged.items[0],
                      plural(knowledge->unjudged.count, " is", " and others are")));

    if (!kernel_version_is_set(horizon))
        add_warning(warnings,
                    xasprintf("The feed knows no fix on the branch of %s, so its verdicts may be out of date.",
                              FORMAT_VERSION(judgements->version)));
    else if (kernel_version_compare(horizon, judgements->version) < 0)
        add_warning(warnings, xasprintf("The feed is older than this kernel: it ends at %s, and the kernel is %s. "
                                        "Newer CVEs are missing.",
                                        FORMAT_VERSION(horizon), FORMAT_VERSION(judgements->version)));
}

static json_t *describe_score(const Cve *cve) {
    return cve->advisory && cve->advisory->score_tenths > 0 ? json_real(cve->advisory->score_tenths / 10.0)
                                                            : json_null();
}

/* A record that was stored without its scenarios still has its vector. */
static Reach reach_of(const Cve *cve) {
    const Advisory *advisory = cve_advisory_or_empty(cve);

    return advisory->reach != REACH_UNKNOWN || !advisory->cvss ? advisory->reach : reach_classify(advisory->cvss, NULL);
}

static json_t *describe_decision(const Decision *decision) {
    return JSON_OBJECT({"verdict", json_text(verdict_names[decision->verdict])},
                       {"priority", json_text(priority_names[decision->priority])},
                       {"reason", json_text(decision->reason)}, {"author", json_text(decision->author)},
                       {"evidence", json_text(basename(decision->id))}, {"token", json_text(decision->token)},
                       {"time", json_time(decision->time_usec)});
}

json_t *describe_judgement(const Cve *cve, const Judgement *judgement) {
    const Decision *decision = judgement->decision;
    bool holds = decision && !judgement->has_lapsed, is_open = verdict_is_open(judgement->verdict);

    return JSON_OBJECT(
        {"id", json_text(cve->id)}, {"verdict", json_text(verdict_names[judgement->verdict])},
        {"priority", json_text(priority_names[judgement->assessment.priority])},
        {"reason", json_text(judgement->reason)}, {"priority_reason", json_text(judgement->assessment.reason)},
        {"remedy", json_text(is_open ? remedy_names[judgement->remedy] : NULL)},
        {"remedy_release", json_version(judgement->remedy_release)},
        {"built_in", json_text(is_open ? certainty_names[judgement->certainty] : NULL)},
        {"reach", json_text(reach_names[reach_of(cve)])}, {"fixed_in", json_version(judgement->fixed_in)},
        {"title", json_text(cve_title(cve))}, {"score", describe_score(cve)},
        {"disclosed", json_time(cve->disclosed_usec)}, {"decision", holds ? describe_decision(decision) : json_null()},
        {"lapsed_decision", decision && !holds ? describe_decision(decision) : json_null()});
}

json_t *describe_cve(const Cve *cve) {
    const Advisory *advisory = cve_advisory_or_empty(cve);
    json_t *ranges = json_array(), *decisions = json_array();

    VECTOR_FOREACH(const Decision, decision, &cve->decisions)
        json_array_append_new(decisions, describe_decision(decision));
    ARRAY_FOREACH(range, advisory->ranges, advisory->range_count)
        json_array_append_new(ranges, JSON_OBJECT({"introduced", json_version(range->introduced)},
                                                  {"fixed", json_version(range->fixed)},
                                                  {"commit", json_text(range->fix_commit)}));

    return JSON_OBJECT({"id", json_text(cve->id)}, {"title", json_text(cve_title(cve))},
                       {"priority", json_text(priority_names[cve->assessment.priority])},
                       {"priority_reason", json_text(cve->assessment.reason)}, {"cvss", json_text(advisory->cvss)},
                       {"score", describe_score(cve)}, {"disclosed", json_time(cve->disclosed_usec)},
                       {"added_by_hand", json_boolean(cve->is_tracked)}, {"files", json_texts(&advisory->files)},
                       {"reach", json_text(reach_names[reach_of(cve)])}, {"records_as_of", json_time(cve->as_of_usec)},
                       {"ranges", ranges}, {"decisions", decisions}, {"kernels", json_array()},
                       {"warnings", json_array()});
}

static int rank_priority(const json_t *verdict) {
    return name_lookup(priority_names, json_text_at(verdict, "priority"));
}

/* A person's decision is about one kernel's evidence. So the CVE's own priority is its highest on any kernel where it
 * is open. */
static void settle_priority(json_t *described) {
    const json_t *worst = NULL;

    JSON_FOREACH(verdict, json_at(described, "kernels"))
        if (json_is_string(json_at(verdict, "remedy")) && (!worst || rank_priority(verdict) > rank_priority(worst)))
            worst = verdict;

    if (worst) {
        json_object_set(described, "priority", json_at(worst, "priority"));
        json_object_set(described, "priority_reason", json_at(worst, "priority_reason"));
    }
}

void describe_cve_on_kernel(json_t *described, const Knowledge *knowledge, const Cve *cve, const Judgements *judgements,
                            usec_t now) {
    json_t *verdict = describe_judgement(cve, &judgements->items[cve->index]);

    json_object_set_new(verdict, "kernel", describe_judged_kernel(judgements));
    json_array_append_new(json_at(described, "kernels"), verdict);
    settle_priority(described);
    triage_add_warnings(knowledge, judgements, now, json_at(described, "warnings"));
}

json_t *describe_judged_kernel(const Judgements *judgements) {
    return JSON_OBJECT({"version", json_version(judgements->version)}, {"release", json_text(judgements->release)},
                       {"digest", json_text(judgements->digest.hex)});
}

typedef struct Row {
    const Cve *cve;
    const Judgement *judgement;
} Row;

typedef struct Rows {
    Row *items;
    size_t count;
} Rows;

static void rows_add(Rows *rows, const Cve *cve, const Judgements *judgements) {
    *ARRAY_APPEND(rows->items, rows->count) = (Row){.cve = cve, .judgement = &judgements->items[cve->index]};
}

static int rank_certainty(const Judgement *judgement) {
    if (judgement->certainty != CERTAINTY_LIKELY)
        return judgement->certainty == CERTAINTY_CONFIRMED ? 0 : 3;
    return judgement->verdict == VERDICT_AFFECTED ? 1 : 2;
}

static int rank_reach(const Cve *cve) {
    static const int ranks[REACH_COUNT] = {
        [REACH_USER] = 0, [REACH_NETWORK] = 1, [REACH_UNKNOWN] = 2, [REACH_ROOT] = 3, [REACH_HARDWARE] = 4};

    return ranks[reach_of(cve)];
}

/* Open before closed, then by priority, by how surely the bug is built in, by who can reach it, and the newest id. */
static int compare_rows(const void *a, const void *b) {
    const Row *left = a, *right = b;
    const int orders[] = {
        CMP(verdict_is_open(right->judgement->verdict), verdict_is_open(left->judgement->verdict)),
        CMP(right->judgement->assessment.priority, left->judgement->assessment.priority),
        CMP(rank_certainty(left->judgement), rank_certainty(right->judgement)),
        CMP(rank_reach(left->cve), rank_reach(right->cve)),
    };

    ARRAY_FOREACH(order, orders, ELEMENTSOF(orders))
        if (*order != 0)
            return *order;

    return strverscmp(right->cve->id, left->cve->id);
}

/* Sorts the rows, describes a page of them and frees them. A limit of 0 is none. */
static json_t *describe_rows(Rows rows, uint64_t offset, uint64_t limit) {
    json_t *list = json_array();

    if (rows.count > 0)
        qsort(rows.items, rows.count, sizeof(Row), compare_rows);
    for (size_t i = offset; i < rows.count && (limit == 0 || i - offset < limit); i++)
        json_array_append_new(list, describe_judgement(rows.items[i].cve, rows.items[i].judgement));

    free(rows.items);
    return list;
}

/* An upgrade goes from the older to the newer, whichever of them was named first. */
static json_t *describe_upgrade(const Knowledge *knowledge, const Judgements *one, const Judgements *other) {
    int order = kernel_version_compare(one->version, other->version);
    bool is_older = order < 0 || (order == 0 && one->built_usec < other->built_usec);
    const Judgements *from = is_older ? one : other, *to = is_older ? other : one;
    Rows closes = {0}, opens = {0};

    VECTOR_FOREACH(const Cve, cve, &knowledge->cves) {
        bool was_open = verdict_is_open(from->items[cve->index].verdict);

        if (was_open != verdict_is_open(to->items[cve->index].verdict))
            rows_add(was_open ? &closes : &opens, cve, to);
    }
    return JSON_OBJECT({"from", describe_judged_kernel(from)}, {"to", describe_judged_kernel(to)},
                       {"closes", describe_rows(closes, 0, 0)}, {"opens", describe_rows(opens, 0, 0)});
}

/* The verdicts that the data at hand could not give to any CVE. */
static json_t *list_unknown(const Knowledge *knowledge, const Judgements *judgements) {
    unsigned unknown = judgements->has_files ? 0 : BIT(VERDICT_NOT_BUILT);
    json_t *list = json_array();

    if (!knowledge->has_records)
        unknown = BIT(VERDICT_REJECTED) | BIT(VERDICT_NEVER_AFFECTED) | BIT(VERDICT_NOT_BUILT) | BIT(VERDICT_AFFECTED) |
                  BIT(VERDICT_REVIEW);

    for (Verdict verdict = 0; verdict < VERDICT_COUNT; verdict++)
        if (unknown & BIT(verdict))
            json_array_append_new(list, json_text(verdict_names[verdict]));
    return list;
}

static json_t *describe_counts(const char *const *names, const uint64_t *counts) {
    json_t *object = json_object();

    for (size_t i = 0; names[i]; i++)
        json_object_set_new(object, names[i], json_count(counts[i]));
    return object;
}

/* Whether the freshest feed of this kind is too old. */
static bool is_stale(const Knowledge *knowledge, FeedKind kind, usec_t now) {
    return feed_is_stale(kind, knowledge_as_of(knowledge, kind), now);
}

/* Why more CVEs of this priority may be open than are counted, or NULL. */
static const char *find_doubt(const Knowledge *knowledge, Priority priority, usec_t now) {
    if (!knowledge->has_records)
        return "there are no CNA records";
    if (is_stale(knowledge, FEED_RECORDS, now))
        return "the CNA's records are stale";
    if (priority != PRIORITY_EXPLOITED)
        return NULL;
    if (!knowledge->has_exploited_list)
        return "there is no KEV catalogue or other list of exploited CVEs (`refit feed add kev`, or --kev)";
    if (is_stale(knowledge, FEED_EXPLOITED, now))
        return "the KEV catalogue is stale";
    if (knowledge->unjudged.count > 0)
        return "a CVE that is listed as exploited has no record";
    return NULL;
}

/* A count of zero becomes null where the feeds cannot show that nothing is open. */
static void add_open_counts(json_t *report, const Knowledge *knowledge, const uint64_t *counts, usec_t now) {
    json_t *open = json_object(), *doubts = json_object();

    for (Priority priority = 0; priority < PRIORITY_COUNT; priority++) {
        const char *name = priority_names[priority], *doubt = find_doubt(knowledge, priority, now);

        json_object_set_new(open, name, doubt && counts[priority] == 0 ? json_null() : json_count(counts[priority]));
        if (doubt)
            json_object_set_new(doubts, name, json_text(doubt));
    }

    json_object_set_new(report, "open_by_priority", open);
    json_object_set_new(report, "unknown_priorities", doubts);
}

/* An old CVE is news again when it is found to be exploited. */
static bool is_new_since(const Cve *cve, usec_t since) {
    usec_t known = cve_known_since(cve);

    if (cve->assessment.priority == PRIORITY_EXPLOITED && (cve->listed_usec == 0 || cve->listed_usec >= since))
        return true;
    return known == 0 || known >= since;
}

static int read_filter(const char *what, const char *list, const char *const *names, unsigned *ret, Error *error) {
    _cleanup_strings_ Vector words = list_split(text_or(list, "")), known = {0};
    _cleanup_free_ char *choices = NULL;
    unsigned filter = 0;

    strings_add_all(&known, names);
    choices = strings_join(&known, ", ");
    VECTOR_FOREACH(char, word, &words) {
        int index = name_lookup(names, text_strip(word));

        if (index < 0)
            return error_set(error, -EINVAL, "%s must be one or more of %s, with commas between", what, choices);
        filter |= BIT(index);
    }

    *ret = filter;
    return 0;
}

int report_read_filters(const char *verdicts, const char *priorities, const char *remedies, ReportRequest *request,
                        Error *error) {
    int r;

    r = read_filter("the verdict", verdicts, verdict_names, &request->verdicts, error);
    if (r < 0)
        return r;

    r = read_filter("the priority", priorities, priority_names, &request->priorities, error);
    if (r < 0)
        return r;

    return read_filter("the remedy", remedies, remedy_names, &request->remedies, error);
}

static bool passes(unsigned filter, unsigned value) {
    return filter == 0 || (filter & BIT(value));
}

static bool has_words(const Cve *cve, const Judgement *judgement, const Vector *words) {
    VECTOR_FOREACH(const char, word, words)
        if (!cve_mentions(cve, word) && !strcasestr(judgement->reason, word) &&
            strcasecmp(verdict_names[judgement->verdict], word) != 0)
            return false;
    return true;
}

/* Asking for a verdict lists it, even if it is a closed one. */
static bool is_listed(const ReportRequest *request, const Judgement *judgement) {
    bool is_open = verdict_is_open(judgement->verdict);

    if (request->listing == LIST_NONE || (!is_open && request->remedies != 0) ||
        (!is_open && request->listing == LIST_OPEN && request->verdicts == 0))
        return false;
    return passes(request->verdicts, judgement->verdict) &&
           passes(request->priorities, judgement->assessment.priority) && passes(request->remedies, judgement->remedy);
}

json_t *describe_remedies(const Knowledge *knowledge, const uint64_t *counts) {
    json_t *described = describe_counts(remedy_names, counts);

    for (Remedy remedy = 0; remedy < REMEDY_COUNT; remedy++)
        if (counts[remedy] == 0 && !knowledge->has_records)
            json_object_set_new(described, remedy_names[remedy], json_null());
    return described;
}

json_t *triage_report(const Knowledge *knowledge, const Judgements *judgements, const ReportRequest *request) {
    uint64_t verdicts[VERDICT_COUNT] = {0}, priorities[PRIORITY_COUNT] = {0}, remedies[REMEDY_COUNT] = {0},
             dismissed = 0, undated = 0;
    _cleanup_strings_ Vector words = words_split(text_or(request->search, ""));
    json_t *warnings = json_array(), *report;
    Rows rows = {0};

    VECTOR_FOREACH(const Cve, cve, &knowledge->cves) {
        const Judgement *judgement = &judgements->items[cve->index];
        bool is_open = verdict_is_open(judgement->verdict);

        if (!is_new_since(cve, request->since_usec))
            continue;

        verdicts[judgement->verdict]++;
        priorities[judgement->assessment.priority] += is_open;
        remedies[judgement->remedy] += is_open;
        dismissed +=
            !is_open && judgement->decision && !judgement->has_lapsed && verdict_is_open(judgement->decision->basis);
        undated += cve_known_since(cve) == 0;
        if (is_listed(request, judgement) && has_words(cve, judgement, &words))
            rows_add(&rows, cve, judgements);
    }

    triage_add_warnings(knowledge, judgements, request->now, warnings);
    if (request->against)
        triage_add_warnings(knowledge, request->against, request->now, warnings);
    if (request->since_usec > 0 && undated > 0)
        add_warning(warnings,
                    xasprintf("%" PRIu64 " records have no date, and count as new. cvelistV5 has dates, and so does "
                              "a table of CVEs and dates.",
                              undated));
    if (!knowledge->has_exploited_list)
        add_warning(warnings, xstrdup("There is no KEV catalogue, so which CVEs are exploited is unknown."));

    report = JSON_OBJECT(
        {"kernel", describe_judged_kernel(judgements)}, {"approximate", json_false()},
        {"records_as_of", json_time(knowledge_as_of(knowledge, FEED_RECORDS))},
        {"open_by_remedy", describe_remedies(knowledge, remedies)}, {"since", json_time(request->since_usec)},
        {"summary", describe_counts(verdict_names, verdicts)}, {"dismissed_by_people", json_count(dismissed)},
        {"unknown", list_unknown(knowledge, judgements)}, {"warnings", warnings},
        {"upgrade", request->against ? describe_upgrade(knowledge, judgements, request->against) : json_null()},
        {"options", json_or_null(request->options)}, {"cve_count", json_count(rows.count)},
        {"cves", describe_rows(rows, request->offset, request->limit)});
    add_open_counts(report, knowledge, priorities, request->now);
    return report;
}
