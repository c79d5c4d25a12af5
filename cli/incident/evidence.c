/* refit evidence: one report in three forms, and a signed list of their hashes. */
#include "cli/figures.h"
#include "cli/incident/answers.h"
#include "cli/incident/checksums.h"
#include "cli/incident/incident.h"
#include "cli/markup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/bundle/minisign.h"

#define EVIDENCE_FORMAT 1
#define SIGNATURE_LABEL "refit evidence v1"
#define SIGNATURE_NAME CHECKSUMS_NAME ".minisig"

static const Column summary_columns[] = {{"Question", "question"}, {"In short", "claim"}, {"Answer", "answer"}, {0}};

/* A report goes to outsiders, so it names no sandbox and quotes no incident's words. */
static json_t *anonymise(const json_t *incidents) {
    static const char *const kept[] = {"id", "drill", "opened", "closed"};
    json_t *list = json_array();

    JSON_FOREACH(incident, incidents) {
        json_t *copy = json_object();

        ARRAY_FOREACH(key, kept, ELEMENTSOF(kept))
            json_object_set(copy, *key, json_at(incident, *key));
        if (json_is_true(json_at(incident, "drill"))) {
            json_object_set(copy, "resolution", json_at(incident, "resolution"));
            json_object_set(copy, "result", json_at(incident, "result"));
        }
        json_array_append_new(list, copy);
    }
    return list;
}

static int gather(Invocation *invocation, json_t *data) {
    static const char *const kept[] = {"from", "to", "feeds", "warnings", "summary", "by_priority"};
    _cleanup_json_ json_t *posture = NULL, *incidents = NULL, *audit = NULL, *latency = NULL;
    int r;

    r = remote_call(invocation, "GET", "/v1/posture", NULL, &posture);
    if (r < 0)
        return r;

    r = remote_call(invocation, "GET", "/v1/incidents", NULL, &incidents);
    if (r < 0)
        return r;

    r = audit_verify(invocation, option(invocation, "head"), &audit);
    if (r < 0)
        return r;

    json_object_update_new(data, json_build("{sO sO so}", "posture", posture, "audit", audit, "incidents",
                                            anonymise(json_at(incidents, "incidents"))));
    r = figures_fetch(invocation, "/v1/latency", "", &latency);
    if (r == -ENOENT || r == -EEXIST)
        return json_object_set_new(data, "latency_refusal", json_text(invocation->error->message));
    if (r < 0)
        return r;

    json_object_set_new(data, "latency", json_object());
    ARRAY_FOREACH(key, kept, ELEMENTSOF(kept))
        json_object_set(json_at(data, "latency"), *key, json_at(latency, *key));
    return 0;
}

static void write_report(const Markup *markup, const json_t *report) {
    markup_begin(markup, "Evidence for a Refit fleet");
    markup_paragraph(markup,
                     "Made at %.19sZ from the live data of fleet %s, by Refit " REFIT_VERSION
                     ". Its signature shows who made it, "
                     "and that it is unchanged. It is the operator's own account, and no outside audit.",
                     json_text_at(report, "created"), json_text_at(report, "data.posture.fleet"));
    markup_table(markup, json_at(report, "answers"), summary_columns);

    JSON_FOREACH(answer, json_at(report, "answers")) {
        markup_heading(markup, json_text_at(answer, "question"));
        markup_list(markup, json_at(answer, "statements"));
        markup_paragraph(markup, "%s %s", json_text_at(answer, "claim"),
                         json_array_size(json_at(answer, "gaps")) > 0 ? "No:" : "Yes.");
        markup_list(markup, json_at(answer, "gaps"));
    }
    markup_end(markup);
}

static int write_in(const char *folder, const char *name, const char *text, Error *error) {
    _cleanup_free_ char *path = path_join(folder, name);

    return file_write_text(path, text, 0644, error);
}

static int write_document(const char *folder, const char *name, const json_t *report, Error *error) {
    _cleanup_free_ char *text = NULL;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));

    write_report(&(Markup){.out = out, .is_html = endswith(name, ".html")}, report);
    fclose(out);
    return write_in(folder, name, text, error);
}

static int write_signed(const char *folder, const json_t *report, const SecretKey *key, Error *error) {
    _cleanup_free_ char *json = json_format(report, true), *sums = NULL, *signature = NULL;
    int r;

    r = folder_make_empty(folder, error);
    if (r < 0)
        return r;

    r = write_in(folder, "evidence.json", json, error);
    if (r < 0)
        return r;

    r = write_document(folder, "evidence.md", report, error);
    if (r < 0)
        return r;

    r = write_document(folder, "evidence.html", report, error);
    if (r < 0)
        return r;

    r = checksums_make(folder, &sums, error);
    if (r < 0)
        return r;

    signature = signature_make(key, SIGNATURE_LABEL, sums, strlen(sums));
    r = write_in(folder, CHECKSUMS_NAME, sums, error);
    if (r < 0)
        return r;

    return write_in(folder, SIGNATURE_NAME, signature, error);
}

static int run_create(Invocation *invocation) {
    _cleanup_(secret_key_wipe) SecretKey key = {0};
    _cleanup_json_ json_t *data = json_object(), *report = NULL;
    _cleanup_free_ char *dated = xasprintf("refit-evidence-%.10s", FORMAT_TIME(now_realtime()));
    const char *folder = text_or(option(invocation, "output"), dated);
    int r;

    if (!flag(invocation, "key"))
        return error_set(invocation->error, -EINVAL, "give --key; `refit kernel keygen evidence` makes one");

    r = secret_key_read(option(invocation, "key"), &key, invocation->error);
    if (r < 0)
        return r;

    r = gather(invocation, data);
    if (r < 0)
        return r;

    report = JSON_OBJECT({"format_version", json_count(EVIDENCE_FORMAT)}, {"created", json_time(now_realtime())},
                         {"answers", answer_claims(data)}, {"data", json_incref(data)});
    r = write_signed(folder, report, &key, invocation->error);
    if (r < 0)
        return r;

    if (!invocation->json)
        print_table(json_at(report, "answers"), summary_columns);
    return print_outcome(invocation->json, report, "The signed report is in %s.", folder);
}

/* NULL if they are the same. */
static char *find_difference(const char *signed_sums, const char *sums) {
    const char *const lists[] = {signed_sums, sums};

    for (size_t i = 0; i < ELEMENTSOF(lists); i++) {
        _cleanup_free_ char *copy = xstrdup(lists[i]);

        for (char *cursor = copy, *line; (line = text_next_line(&cursor));)
            if (strlen(line) > DIGEST_LENGTH + 2 && !strstr(lists[!i], line))
                return xasprintf("%s %s", line + DIGEST_LENGTH + 2, i == 0 ? "was changed or removed" : "was added");
    }
    return streq(signed_sums, sums) ? NULL : xstrdup("its files are not those that were signed");
}

static int run_verify(Invocation *invocation) {
    const char *folder = operand(invocation, 0);
    _cleanup_free_ char *sums_path = path_join(folder, CHECKSUMS_NAME),
                        *signature_path = path_join(folder, SIGNATURE_NAME), *signature = NULL, *sums = NULL,
                        *difference = NULL;
    _cleanup_vector_ Vector keys = arguments_values(&invocation->arguments, "key");
    _cleanup_(keyring_done) Keyring trusted = {0};
    _cleanup_buffer_ Buffer signed_sums = {0};
    _cleanup_json_ json_t *result = NULL;
    Error *error = invocation->error;
    KeyName signer;
    int r;

    if (keys.count == 0)
        return error_set(error, -EINVAL, "give --key, with the public key that you got from its maker by another way");

    r = keyring_load(&keys, "", &trusted, error);
    if (r < 0)
        return r;

    r = file_read(sums_path, 64 * KIB, &signed_sums, error);
    if (r < 0)
        return r;

    r = file_read_text(signature_path, SIGNATURE_SIZE_MAX, &signature, error);
    if (r < 0)
        return r;

    r = checksums_make(folder, &sums, error);
    if (r < 0)
        return r;

    if (signature_verify(&trusted, signature, SIGNATURE_LABEL, signed_sums.data, signed_sums.size, &signer, error) < 0)
        return error_prefix(error, -EKEYREJECTED, "%s cannot be believed", folder);

    difference = find_difference(buffer_text(&signed_sums), sums);
    if (difference)
        return error_set(error, -EKEYREJECTED, "%s cannot be believed: %s", folder, difference);

    result = json_build("{sb ss}", "verified", true, "signer", signer.hex);
    return print_outcome(invocation->json, result, "The report in %s is as key %s signed it.", folder, signer.hex);
}

static const Option create_options[] = {
    {"key", "FILE", "The secret key to sign with; use another than the kernels'"},
    {"output", "FOLDER", "A new folder (default: one named for the date)"},
    {"from", "TIME", "The start of the period for fixes: a date, or a time ago such as 90d"},
    {"head", "NUMBER:HASH", "An earlier head of the audit log, which it must still hold"},
    {0},
};

static const Option verify_options[] = {
    {"key", "KEY", "Its maker's public key: a file, or its one line", .repeats = true}, {0}};

const Command evidence_commands[] = {
    {
        .name = "evidence create",
        .summary = "Write a signed report that answers a buyer's questions from live data",
        .example = "refit evidence create --key evidence.key --from 90d",
        .options = create_options,
        .run = run_create,
    },
    {
        .name = "evidence verify",
        .operands = "FOLDER",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Check such a report, with no server",
        .example = "refit evidence verify refit-evidence-2026-09-01 --key evidence.pub",
        .options = verify_options,
        .run = run_verify,
    },
    {0},
};
