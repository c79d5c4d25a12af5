#include "cli/triage-export.h"

#include "cli/output.h"
#include "kernel-builds/triage/vex.h"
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
        {"remedy", "remedy"},
        {"remedy_release", "remedy_release"},
        {"built_in", "built_in"},
        {"reach", "reach"},
        {"records_as_of", "records_as_of"},
        {0},
    };

    JSON_FOREACH(cve, json_at(report, "cves"))
        json_object_set(cve, "records_as_of", json_at(report, "records_as_of"));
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

static json_t *describe_id(const json_t *cve, const char *status) {
    const json_t *decision = json_at(cve, "decision");

    if (!json_is_object(decision))
        return json_sprintf(VEX_VERDICT_ID "%s:%s", json_text_at(cve, "id"), status);
    return json_sprintf(VEX_DECISION_ID "%s:%s:%s:%s:%s", json_text_at(cve, "id"), status,
                        json_text_at(decision, "verdict"), json_text_at(decision, "priority"),
                        json_text_at(decision, "evidence"));
}

static json_t *describe_action(const json_t *cve) {
    const char *remedy = json_text_at(cve, "remedy"), *release = json_text_at(cve, "remedy_release");

    if (streq(remedy, "update"))
        return json_sprintf("Upgrade to Linux %s or later.", release);
    if (streq(remedy, "branch"))
        return json_sprintf("This branch has no fix yet. Move to Linux %s, or patch the code.", release);
    return json_text("No maintained release has a fix yet. Patch the code, or leave it out.");
}

static json_t *describe_statement(const json_t *cve, json_t *products) {
    int known = name_lookup(verdict_names, json_text_at(cve, "verdict"));
    Verdict verdict = known < 0 ? VERDICT_REVIEW : (Verdict)known;
    bool is_decided = json_is_object(json_at(cve, "decision"));
    json_t *statement = json_build("{s{ss} sO ss}", "vulnerability", "name", json_text_at(cve, "id"), "products",
                                   products, "status", vex_statuses[verdict]);

    json_object_set_new(statement, "@id", describe_id(cve, vex_statuses[verdict]));
    json_object_set(statement, streq(vex_statuses[verdict], "not_affected") ? "impact_statement" : "status_notes",
                    json_at(cve, "reason"));

    /* A person's reason may be of any kind, so it stays in words. */
    if ((verdict == VERDICT_NEVER_AFFECTED || verdict == VERDICT_NOT_BUILT) && !is_decided)
        json_object_set_new(statement, "justification", json_text("vulnerable_code_not_present"));
    if (verdict == VERDICT_AFFECTED)
        json_object_set_new(statement, "action_statement", describe_action(cve));
    return statement;
}

int print_openvex(const json_t *report, usec_t now, Error *error) {
    _cleanup_json_ json_t *products = describe_products(json_at(report, "kernel"));
    _cleanup_json_ json_t *statements = json_array(), *document = NULL;
    const char *as_of = json_text_at(report, "records_as_of");
    _cleanup_free_ char *text = NULL;

    JSON_FOREACH(cve, json_at(report, "cves"))
        json_array_append_new(statements, describe_statement(cve, products));
    if (json_array_size(statements) == 0)
        return error_set(error, -ENOENT, "no CVE is listed, and an OpenVEX document needs at least one");

    text = json_format(statements, false);
    document = JSON_OBJECT(
        {"@context", json_text("https://openvex.dev/ns/v0.2.0")},
        {"@id", json_sprintf("urn:refit:vex:%s", digest_of(text, strlen(text)).hex)}, {"author", json_text("Refit")},
        {"timestamp", json_time(now)}, {"version", json_count(1)},
        {"tooling", json_sprintf("refit " REFIT_VERSION ", on records of %.10s", isempty(as_of) ? "no date" : as_of)},
        {"statements", json_incref(statements)});
    print_json(document);
    return 0;
}
