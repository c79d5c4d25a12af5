/* refit kernel advise. */
#include "cli/remote.h"
#include "cli/triage-local.h"
#include "cli/triage-text.h"
#include "kernel-builds/triage/advice.h"
#include "lib/base/text.h"

static void print_next_step(const json_t *advice) {
    JSON_FOREACH(branch, json_at(advice, "branches")) {
        if (!streq(json_text_at(branch, "branch"), json_text_at(advice, "recommended")))
            continue;

        if (json_is_true(json_at(branch, "current")))
            print_line("Stay on %s: no other long-term branch has fewer urgent CVEs open.",
                       json_text_at(branch, "branch"));
        else
            print_line("Of the long-term branches, %s has the fewest urgent CVEs open. Build %s or later, and try it "
                       "on a channel.",
                       json_text_at(branch, "branch"), json_text_at(branch, "release"));
    }
}

static void print_advice(const json_t *advice) {
    static const Column columns[] = {
        {"BRANCH", "name"},
        {"AT", "release"},
        {"OPEN", "open"},
        {"URGENT", "urgent"},
        {"AWAITING BACKPORT", "awaiting_backport"},
        {"MEDIAN WAIT", "backport_wait.median_seconds", SHOW_SECONDS},
        {"90TH", "backport_wait.p90_seconds", SHOW_SECONDS},
        {"END OF LIFE", "end"},
        {0},
    };
    _cleanup_json_ json_t *rows = json_deep_copy(json_at(advice, "branches"));

    JSON_FOREACH(row, rows) {
        const char *end = json_is_true(json_at(row, "long_term")) ? json_text_at(row, "end_of_life") : "not announced";

        json_object_set_new(row, "end", json_text(json_is_true(json_at(row, "maintained")) ? end : "ended"));
        json_object_set_new(
            row, "name",
            json_sprintf("%s%s", json_text_at(row, "branch"), json_is_true(json_at(row, "current")) ? " (yours)" : ""));
    }

    print_line("What each branch would have open with the code that %s compiles, by records of %.10s:",
               json_text_at(advice, "kernel.version"), json_text_at(advice, "records_as_of"));
    putchar('\n');
    print_table(rows, columns);
    puts("\nURGENT is exploited or an escalation. A wait runs from the first fix anywhere to the branch's own.\n"
         "The CNA names a bug only once mainline has fixed it, so the newest branches always look clean.");
    print_next_step(advice);
    if (json_is_array(json_at(advice, "options")))
        print_options(json_at(advice, "options"));
}

static int advise_locally(Invocation *invocation, json_t **ret) {
    _cleanup_(local_triage_done) LocalTriage triage = {.needs_closed_records = true, .needs_options = true};
    int r;

    r = local_triage_run(invocation, &triage);
    if (r < 0)
        return r;

    return advise(&triage.knowledge, &triage.subject, &triage.judgements, now_realtime(), ret, invocation->error);
}

static int advise_on_coordinator(Invocation *invocation, json_t **ret) {
    _cleanup_free_ char *path = NULL;
    int r;

    r = refuse_local_options(invocation);
    if (r < 0)
        return r;

    r = remote_kernel_route(invocation, operand(invocation, 0), "/advice", &path);
    if (r < 0)
        return r;

    return remote_call(invocation, "GET", path, NULL, ret);
}

static int run_advise(Invocation *invocation) {
    _cleanup_json_ json_t *advice = NULL;
    int r;

    r = (flag(invocation, "feed") ? advise_locally : advise_on_coordinator)(invocation, &advice);
    if (r < 0)
        return r;

    print_result(invocation->json, advice, print_advice);
    print_warnings(advice);
    return 0;
}

const Command advise_commands[] = {
    {
        .name = "kernel advise",
        .operands = "[KERNEL]",
        .operands_max = 1,
        .summary = "Compare the maintained branches for a kernel's configuration",
        .example = "refit kernel advise",
        .options = (const Option[]){LOCAL_TRIAGE_OPTIONS, {0}},
        .run = run_advise,
    },
    {0},
};
