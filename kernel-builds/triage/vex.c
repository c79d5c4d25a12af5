#include "kernel-builds/triage/vex.h"

#include "lib/base/http-client.h"
#include "lib/base/text.h"

#define TEXT_LENGTH_MAX 1000

const char *const vex_statuses[VERDICT_COUNT] = {
    [VERDICT_REJECTED] = "not_affected", [VERDICT_NEVER_AFFECTED] = "not_affected",
    [VERDICT_FIXED] = "fixed",           [VERDICT_NOT_BUILT] = "not_affected",
    [VERDICT_AFFECTED] = "affected",     [VERDICT_REVIEW] = "under_investigation",
};

typedef struct Reader {
    const Knowledge *knowledge;
    const Subject *subject;
    const json_t *document;
    VexImport import;
} Reader;

static void reader_done(Reader *reader) {
    vex_import_done(&reader->import);
}

/* The greatest among a statement's products decides: one that names a build holds for no other build of its release. */
typedef enum Match {
    MATCH_NOTHING,
    MATCH_RELEASE,
    MATCH_OTHER_BUILD,
    MATCH_THIS_BUILD,
} Match;

static Match match_digest(const char *hex, const Subject *subject) {
    return !isempty(hex) && strcasecmp(hex, subject->digest.hex) == 0 ? MATCH_THIS_BUILD : MATCH_OTHER_BUILD;
}

/* A qualifier narrows a product, so one that Refit cannot check matches nothing. */
static Match match_qualifiers(char *qualifiers, const Subject *subject) {
    Match match = MATCH_RELEASE;

    for (const char *one; !isempty(one = strsep(&qualifiers, "&"));) {
        const char *hex = text_or(startswith(one, "checksum=sha256:"), startswith(one, "checksum=sha256%3A"));

        if (startswith(one, "checksum="))
            match = match_digest(hex, subject);
        else if (!streq(one, "arch=x86_64") && !streq(one, "arch=amd64"))
            return MATCH_NOTHING;
    }
    return match;
}

/* pkg:generic/linux or linux-kernel. With no version it is any kernel. */
static Match match_product(const json_t *product, const Subject *subject) {
    const char *purl = json_text_at(product, json_at(product, "identifiers.purl") ? "identifiers.purl" : "@id");
    _cleanup_free_ char *copy = xstrdup(purl), *release = url_escape(subject->release);
    char *qualifiers = copy, *version = strsep(&qualifiers, "?");
    const char *name = strsep(&version, "@");
    Match match;

    if (!streq(name, "pkg:generic/linux") && !streq(name, "pkg:generic/linux-kernel"))
        return MATCH_NOTHING;
    if (version && !streq(version, release) && !streq(version, FORMAT_VERSION(subject->version)))
        return MATCH_NOTHING;

    match = match_qualifiers(qualifiers, subject);
    if (match == MATCH_RELEASE && json_object_size(json_at(product, "hashes")) > 0)
        return match_digest(json_text_at(product, "hashes.sha-256"), subject);
    return match;
}

static bool is_about_subject(const json_t *statement, const Subject *subject) {
    Match best = MATCH_NOTHING;

    JSON_FOREACH(product, json_at(statement, "products"))
        best = MAX(best, match_product(product, subject));
    return best == MATCH_RELEASE || best == MATCH_THIS_BUILD;
}

/* "" if neither it nor its document has one. */
static const char *statement_time(const json_t *statement, const json_t *document) {
    if (json_at(statement, "last_updated"))
        return json_text_at(statement, "last_updated");
    return json_text_at(json_at(statement, "timestamp") ? statement : document, "timestamp");
}

static int read_verdict(const json_t *statement, Verdict *ret, Error *error) {
    const char *status = json_text_at(statement, "status");

    if (streq(status, "not_affected") && isempty(json_text_at(statement, "justification")) &&
        isempty(json_text_at(statement, "impact_statement")))
        return error_set(error, -EINVAL, "not_affected needs a justification or an impact_statement");

    for (Verdict verdict = VERDICT_COUNT; verdict-- > 0;)
        if (streq(vex_statuses[verdict], status)) {
            *ret = verdict;
            return 0;
        }
    return error_set(error, -EINVAL, "its status must be not_affected, affected, fixed or under_investigation");
}

static char *first_text(const json_t *object, const char *const *keys, const char *otherwise) {
    for (; *keys; keys++)
        if (!isempty(json_text_at(object, *keys)))
            return text_disarm(xstrndup(json_text_at(object, *keys), TEXT_LENGTH_MAX));
    return xstrdup(otherwise);
}

static Decision *make_decision(const Reader *reader, const json_t *statement, const Cve *cve, Verdict verdict) {
    static const char *const reasons[] = {"impact_statement", "status_notes", "justification", "action_statement",
                                          NULL};
    _cleanup_(judgement_done) Judgement by_evidence = judge_by_evidence(reader->knowledge, cve, reader->subject);
    Decision *decision = new0(Decision);

    *decision = (Decision){
        .id = decision_id(cve, reader->subject, &by_evidence),
        .cve = xstrdup(cve->id),
        .basis = by_evidence.verdict,
        .verdict = verdict,
        .priority = by_evidence.assessment.priority,
        .reason = first_text(statement, reasons, "an OpenVEX statement says so"),
        .author = first_text(reader->document, (const char *const[]){"author", NULL}, "an OpenVEX document"),
        .token = xstrdup(""),
    };
    parse_time(statement_time(statement, reader->document), &decision->time_usec);
    return decision;
}

/* From "VERDICT:PRIORITY:EVIDENCE". False if the evidence is no longer what the decision was made on. */
static bool restore_exported(Decision *decision, const char *tail) {
    _cleanup_free_ char *copy = xstrdup(tail);
    char *evidence = copy;
    int verdict = name_lookup(verdict_names, strsep(&evidence, ":"));
    int priority = name_lookup(priority_names, text_or(strsep(&evidence, ":"), ""));

    if (verdict <= VERDICT_REJECTED || priority < 0 || !evidence || !streq(evidence, basename(decision->id)))
        return false;

    decision->verdict = (Verdict)verdict;
    decision->priority = (Priority)priority;
    return true;
}

/* Of two statements on one CVE, the later holds: by its time, or else by its place. Takes `decision`. */
static void keep_later(Reader *reader, Decision *decision) {
    const Decision *other = map_get(&reader->import.decisions, decision->cve);

    if (other && decision->time_usec > 0 && other->time_usec > decision->time_usec) {
        decision_free(decision);
        return;
    }

    decision_free(map_remove(&reader->import.decisions, decision->cve));
    map_put(&reader->import.decisions, decision->cve, decision);
}

static void take_statement(Reader *reader, const json_t *statement, const Cve *cve, Verdict verdict) {
    _cleanup_free_ char *as_verdict = xasprintf(VEX_VERDICT_ID "%s:%s", cve->id, vex_statuses[verdict]);
    _cleanup_free_ char *as_decision = xasprintf(VEX_DECISION_ID "%s:%s:", cve->id, vex_statuses[verdict]);
    const char *exported = startswith(json_text_at(statement, "@id"), as_decision);
    Decision *decision;

    if (streq(json_text_at(statement, "@id"), as_verdict))
        return;
    if (!exported && !is_about_subject(statement, reader->subject)) {
        reader->import.other_kernels++;
        return;
    }

    decision = make_decision(reader, statement, cve, verdict);
    if (exported && !restore_exported(decision, exported)) {
        reader->import.lapsed++;
        decision_free(decision);
        return;
    }
    keep_later(reader, decision);
}

static int read_statement(Reader *reader, const json_t *statement, Error *error) {
    const char *name = json_text_at(statement, "vulnerability.name"),
               *time = statement_time(statement, reader->document);
    Verdict verdict = VERDICT_REVIEW;
    const Cve *cve;
    int r;

    if (isempty(name))
        return error_set(error, -EINVAL, "it has no vulnerability.name");
    if (!isempty(time) && parse_time(time, &(usec_t){0}) < 0)
        return error_set(error, -EINVAL, "its time must have a date and a zone, as in 2026-09-01T00:00:00Z");

    r = read_verdict(statement, &verdict, error);
    if (r < 0)
        return r;

    if (knowledge_find(reader->knowledge, name, &cve, NULL) < 0)
        reader->import.unknown_cves++;
    else
        take_statement(reader, statement, cve, verdict);

    if (reader->import.decisions.count > VEX_DECISIONS_MAX)
        return error_set(error, -EINVAL, "it is past the limit of %d decisions", VEX_DECISIONS_MAX);
    return 0;
}

int vex_read(const char *path, const Knowledge *knowledge, const Subject *subject, VexImport *ret, Error *error) {
    _cleanup_(reader_done) Reader reader = {.knowledge = knowledge, .subject = subject};
    _cleanup_json_ json_t *document = NULL;

    if (json_read_file(path, VEX_SIZE_MAX, &document, error) < 0)
        return -EINVAL;
    if (!startswith(json_text_at(document, "@context"), "https://openvex.dev/ns") ||
        !json_is_array(json_at(document, "statements")))
        return error_set(error, -EINVAL, "it is not an OpenVEX document: it needs an @context and statements");

    reader.document = document;
    JSON_FOREACH(statement, json_at(document, "statements"))
        if (read_statement(&reader, statement, error) < 0)
            return error_prefix(error, -EINVAL, "statement %zu", statement_index + 1);

    *ret = TAKE_STRUCT(reader.import);
    return 0;
}

static void add_warning(json_t *warnings, uint64_t count, const char *cause) {
    if (count > 0)
        json_array_append_new(warnings, json_sprintf("%" PRIu64 " OpenVEX %s passed over: %s.", count,
                                                     plural(count, "statement was", "statements were"), cause));
}

void vex_add_warnings(const VexImport *import, json_t *warnings) {
    add_warning(warnings, import->unknown_cves, "no feed has the CVE");
    add_warning(warnings, import->other_kernels, "no product is this kernel (pkg:generic/linux is any kernel)");
    add_warning(warnings, import->lapsed, "the evidence has changed since the decision");
    add_warning(warnings, import->overruled, "a later decision keeps the CVE open");
}

void vex_import_done(VexImport *import) {
    MAP_FOREACH(Decision, decision, &import->decisions)
        decision_free(decision);
    map_done(&import->decisions);
}
