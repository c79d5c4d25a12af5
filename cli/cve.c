/* refit cve: one CVE's evidence, CVEs that no feed has yet, and people's decisions. */
#include "cli/remote.h"
#include "cli/triage-local.h"
#include "lib/base/text.h"

static void print_decisions(const json_t *cve) {
    JSON_FOREACH(decision, json_at(cve, "decisions"))
        print_line("%.19sZ  %s decided %s, %s: %s", json_text_at(decision, "time"), json_text_at(decision, "author"),
                   json_text_at(decision, "verdict"), json_text_at(decision, "priority"),
                   json_text_at(decision, "reason"));
}

static void print_cve(const json_t *cve) {
    static const Column facts[] = {
        {"CVE", "id"},
        {"Title", "title"},
        {"Priority", "priority"},
        {"Because", "priority_reason"},
        {"Reach", "reach"},
        {"CVSS", "cvss"},
        {"Score", "score"},
        {"Disclosed", "disclosed", SHOW_TIME},
        {"Added by hand", "added_by_hand"},
        {"Files", "files"},
        {"Record of", "records_as_of", SHOW_TIME},
        {0},
    };
    static const Column ranges[] = {{"INTRODUCED", "introduced"}, {"FIXED", "fixed"}, {"FIXING COMMIT", "commit"}, {0}};
    static const Column kernels[] = {
        {"KERNEL", "kernel.digest", SHOW_DIGEST},
        {"VERSION", "kernel.version"},
        {"VERDICT", "verdict"},
        {"PRIORITY", "priority"},
        {"REMEDY", "remedy"},
        {"EVIDENCE", "reason"},
        {0},
    };

    print_record(cve, facts);
    if (json_array_size(json_at(cve, "ranges")) > 0) {
        putchar('\n');
        print_table(json_at(cve, "ranges"), ranges);
    }
    if (json_array_size(json_at(cve, "kernels")) > 0) {
        putchar('\n');
        print_table(json_at(cve, "kernels"), kernels);
    }
    if (json_array_size(json_at(cve, "decisions")) > 0) {
        putchar('\n');
        print_decisions(cve);
    }
}

/* Every command here answers with the CVE as it now stands. */
static int print_reply(const Invocation *invocation, const json_t *cve) {
    print_result(invocation->json, cve, print_cve);
    print_warnings(cve);
    return 0;
}

static int show_locally(Invocation *invocation, json_t **ret) {
    _cleanup_(local_triage_done)
        LocalTriage triage = {.needs_closed_records = true, .only_cve = operand(invocation, 0)};
    const Cve *cve;
    int r;

    r = local_triage_run(invocation, &triage);
    if (r < 0)
        return r;

    r = knowledge_find(&triage.knowledge, triage.only_cve, &cve, invocation->error);
    if (r < 0)
        return r;

    *ret = describe_cve(cve);
    if (triage.judgements.count > 0)
        describe_cve_on_kernel(*ret, &triage.knowledge, cve, &triage.judgements, now_realtime());
    return 0;
}

static int show_on_coordinator(Invocation *invocation, json_t **ret) {
    _cleanup_free_ char *path = route("/v1/cves/", operand(invocation, 0), NULL);
    int r;

    r = refuse_local_options(invocation);
    if (r < 0)
        return r;

    return remote_call(invocation, "GET", path, NULL, ret);
}

static int run_show(Invocation *invocation) {
    _cleanup_json_ json_t *cve = NULL;
    int r;

    r = (flag(invocation, "feed") ? show_locally : show_on_coordinator)(invocation, &cve);
    if (r < 0)
        return r;

    return print_reply(invocation, cve);
}

static int run_import(Invocation *invocation) {
    _cleanup_json_ json_t *reply = NULL;
    _cleanup_free_ char *path = NULL;
    size_t count;
    int r;

    r = remote_kernel_route(invocation, option(invocation, "kernel"), "/decisions", &path);
    if (r < 0)
        return r;

    r = remote_upload(invocation, "POST", path, operand(invocation, 0), &reply);
    if (r < 0)
        return r;

    count = json_array_size(json_at(reply, "decided"));
    print_warnings(reply);
    return print_outcome(invocation->json, reply, "Imported %zu %s.", count, plural(count, "decision", "decisions"));
}

static int run_add(Invocation *invocation) {
    static const BodyKey keys[] = {
        {"title", "title"},
        {"introduced", "introduced"},
        {"fixed", "fixed", AS_LIST},
        {"file", "files", AS_LIST},
        {"commit", "commits", AS_LIST},
        {"priority", "priority"},
        {"disclosed", "disclosed"},
        {0},
    };
    _cleanup_json_ json_t *cve = NULL;
    int r;

    r = remote_post(invocation, "/v1/cves", "id", operand(invocation, 0), keys, &cve);
    if (r < 0)
        return r;

    return print_reply(invocation, cve);
}

static int run_remove(Invocation *invocation) {
    return remote_delete(invocation, "/v1/cves/", "Removed what was added by hand for");
}

static int run_decide(Invocation *invocation) {
    static const BodyKey keys[] = {
        {"verdict", "verdict"}, {"priority", "priority"}, {"reason", "reason"},
        {"author", "author"},   {"kernel", "kernel"},     {0},
    };
    _cleanup_free_ char *path = route("/v1/cves/", operand(invocation, 0), "/decisions");
    _cleanup_json_ json_t *cve = NULL;
    int r;

    for (const BodyKey *key = keys; key->option; key++)
        if (flag(invocation, "undo") && flag(invocation, key->option))
            return error_set(invocation->error, -EINVAL, "--undo takes no --%s", key->option);

    if (flag(invocation, "undo"))
        r = remote_call(invocation, "DELETE", path, NULL, &cve);
    else
        r = remote_post(invocation, path, NULL, NULL, keys, &cve);
    if (r < 0)
        return r;

    return print_reply(invocation, cve);
}

static int run_contain(Invocation *invocation) {
    static const Column columns[] = {
        {"CVE", "cve"}, {"POLICY", "policy"}, {"BY", "author"}, {"SINCE", "ordered", SHOW_TIME}, {0}};
    const char *id = operand(invocation, 0);
    _cleanup_free_ char *path = id ? route("/v1/containments/", id, NULL) : xstrdup("/v1/containments");
    _cleanup_json_ json_t *body = json_object(), *reply = NULL;
    bool lifts = flag(invocation, "undo"), has_policy = flag(invocation, "policy");
    uint64_t count;
    int r;

    if ((lifts && has_policy) || (!id && (lifts || has_policy)))
        return error_set(invocation->error, -EINVAL, "name a CVE, and give at most one of --policy and --undo");

    r = remote_fill_body(invocation, (const BodyKey[]){{"policy", "policy"}, {0}}, body);
    if (r < 0)
        return r;

    if (!id)
        r = remote_call(invocation, "GET", path, NULL, &reply);
    else if (lifts)
        r = remote_call(invocation, "DELETE", path, NULL, &reply);
    else
        r = remote_call(invocation, "PUT", path, body, &reply);
    if (r < 0)
        return r;

    count = json_count_at(reply, "sandboxes");
    if (!invocation->json && json_array_size(json_at(reply, "containments")) > 0)
        print_table(json_at(reply, "containments"), columns);
    return print_outcome(invocation->json, reply, "%" PRIu64 " %s contained.%s", count,
                         plural(count, "sandbox is", "sandboxes are"),
                         count > 0 ? " Each is let go once it is patched." : "");
}

static const Option contain_options[] = {
    {"policy", "NAME", "Leave them only what this also allows (default: deadline_policy, or else no network)"},
    {"undo", NULL, "Lift it"},
    {0},
};

static const Option add_options[] = {
    {"title", "TEXT", "What it is"},
    {"introduced", "VERSION", "The release that brought the bug (default: every version has it)"},
    {"fixed", "VERSION", "A release with the fix", .repeats = true},
    {"file", "PATH", "A source file that the fix touches", .repeats = true},
    {"commit", "ID", "A commit of the fix; a build that carries all of them is fixed", .repeats = true},
    {"priority", "PRIORITY", "exploited, escalation or routine (default: escalation)"},
    {"disclosed", "DATE", "When it became public"},
    {0},
};

static const Option decide_options[] = {
    {"verdict", "VERDICT", "never-affected, fixed, not-built, affected or review"},
    {"priority", "PRIORITY", "exploited, escalation or routine"},
    {"reason", "TEXT", "Why"},
    {"author", "NAME", "Who decided (default: the token's name)"},
    {"kernel", "KERNEL", "The kernel whose evidence was read (default: the stable channel's)"},
    {"undo", NULL, "Withdraw every decision on this CVE"},
    {0},
};

static const Option import_options[] = {
    {"kernel", "KERNEL", "The kernel that they are about (default: the stable channel's)"}, {0}};

const Command cve_commands[] = {
    {
        .name = "cve show",
        .operands = "CVE",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Show a CVE, and its verdict on each kernel",
        .example = "refit cve show CVE-2026-31431",
        .options = (const Option[]){LOCAL_TRIAGE_OPTIONS, {0}},
        .run = run_show,
    },
    {
        .name = "cve import",
        .operands = "FILE",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Record the decisions in an OpenVEX document",
        .example = "refit cve import decisions.vex.json",
        .options = import_options,
        .run = run_import,
    },
    {
        .name = "cve add",
        .operands = "CVE",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Track a CVE that no feed has yet",
        .example = "refit cve add CVE-2026-31431 --file crypto/algif_aead.c --priority exploited",
        .options = add_options,
        .run = run_add,
    },
    {
        .name = "cve rm",
        .operands = "CVE",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Remove what `cve add` entered",
        .example = "refit cve rm CVE-2026-31431",
        .run = run_remove,
    },
    {
        .name = "cve decide",
        .operands = "CVE",
        .operands_min = 1,
        .operands_max = 1,
        .summary = "Record a person's verdict or priority",
        .example = "refit cve decide CVE-2026-23371 --verdict never-affected --reason 'the function is not in 6.1'",
        .options = decide_options,
        .run = run_decide,
    },
    {
        .name = "cve contain",
        .operands = "[CVE]",
        .operands_max = 1,
        .summary = "Narrow the network of every sandbox that is exposed to a CVE; with none, list them",
        .example = "refit cve contain CVE-2026-31431 --policy lockdown",
        .options = contain_options,
        .run = run_contain,
    },
    {0},
};
