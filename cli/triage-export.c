#include "cli/triage-export.h"

#include "cli/output.h"
#include "kernel-builds/triage/decision.h"
#include "lib/base/digest.h"
#include "lib/base/http-client.h"
#include "lib/base/text.h"

void print_triage_csv(const json_t *report) {
    static const Column columns[] = {
        {"id", "id"},
        {"verdict", "verdict"},
        {"priority", "priority"},
        {"fixed_in", "fixed_in"},
        {"score", "score"},
        {"disclosed", "disclosed"},
        {"title", "title"},
        {"reason", "reason"},
        {"priority_reason", "priority_reason"},
        {"decided_by", "decision.author"},
        {"decision_reason", "decision.reason"},
        {0},
    };

    print_csv(json_at(report, "cves"), columns);
}

static json_t *describe_product(const char *purl) {
    return json_build("{ss s{ss}}", "@id", purl, "identifiers", "purl", purl);
}

/* The first is the kernel as Syft names it, with no qualifier, since a scanner wants each one to be in the SBOM too.
 * The second tells one build of a release from another. */
static json_t *describe_products(const json_t *kernel) {
    const char *version = json_text_at(kernel, "version"), *digest = json_text_at(kernel, "digest");
    const char *release = json_text_at(kernel, "release");
    _cleanup_free_ char *escaped = url_escape(isempty(release) ? version : release);
    _cleanup_free_ char *scanned = xasprintf("pkg:generic/linux-kernel@%s", escaped);
    _cleanup_free_ char *build =
        xasprintf("pkg:generic/linux@%s%s%s", version, isempty(digest) ? "" : "?checksum=sha256:", digest);

    return json_build("[o o]", describe_product(scanned), describe_product(build));
}

static json_t *describe_statement(const json_t *cve, json_t *products) {
    static const char *const statuses[VERDICT_COUNT] = {
        [VERDICT_REJECTED] = "not_affected", [VERDICT_NEVER_AFFECTED] = "not_affected",
        [VERDICT_FIXED] = "fixed",           [VERDICT_NOT_BUILT] = "not_affected",
        [VERDICT_AFFECTED] = "affected",     [VERDICT_REVIEW] = "under_investigation",
    };
    int known = name_lookup(verdict_names, json_text_at(cve, "verdict"));
    Verdict verdict = known < 0 ? VERDICT_REVIEW : (Verdict)known;
    bool is_decided = json_is_object(json_at(cve, "decision"));
    const char *fixed_in = json_text_at(cve, "fixed_in");
    json_t *statement = json_build("{s{ss} sO ss}", "vulnerability", "name", json_text_at(cve, "id"), "products",
                                   products, "status", statuses[verdict]);

    json_object_set(statement, streq(statuses[verdict], "not_affected") ? "impact_statement" : "status_notes",
                    json_at(cve, "reason"));

    /* A person's reason may be of any kind, so it stays in words. */
    if ((verdict == VERDICT_NEVER_AFFECTED || verdict == VERDICT_NOT_BUILT) && !is_decided)
        json_object_set_new(statement, "justification", json_text("vulnerable_code_not_present"));
    if (verdict == VERDICT_AFFECTED)
        json_object_set_new(statement, "action_statement",
                            isempty(fixed_in)
                                ? json_text("This branch has no fix yet. Patch the code, or leave it out.")
                                : json_sprintf("Upgrade to Linux %s or later.", fixed_in));
    return statement;
}

int print_openvex(const json_t *report, usec_t now, Error *error) {
    _cleanup_json_ json_t *products = describe_products(json_at(report, "kernel"));
    _cleanup_json_ json_t *statements = json_array(), *document = NULL;
    _cleanup_free_ char *text = NULL;

    JSON_FOREACH(cve, json_at(report, "cves"))
        json_array_append_new(statements, describe_statement(cve, products));
    if (json_array_size(statements) == 0)
        return error_set(error, -ENOENT, "no CVE is listed, and an OpenVEX document needs at least one");

    text = json_format(statements, false);
    document = JSON_OBJECT({"@context", json_text("https://openvex.dev/ns/v0.2.0")},
                           {"@id", json_sprintf("urn:refit:vex:%s", digest_of(text, strlen(text)).hex)},
                           {"author", json_text("Refit")}, {"timestamp", json_time(now)}, {"version", json_count(1)},
                           {"tooling", json_text("refit " REFIT_VERSION)}, {"statements", json_incref(statements)});
    print_json(document);
    return 0;
}
