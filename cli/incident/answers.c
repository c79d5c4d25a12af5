#include "cli/incident/answers.h"

#include <stdarg.h>

#include "cli/output.h"
#include "lib/base/text.h"

#define INCIDENTS_NAMED 20

/* What holds goes under "statements", and what does not under "gaps". */
static _printf_(3, 4) void add_sentence(json_t *answer, const char *list, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    json_array_append_new(json_at(answer, list), json_vsprintf(format, arguments));
    va_end(arguments);
}

static void add_gap(json_t *answer, const json_t *counts, const char *key, const char *of, const char *what) {
    if (json_count_at(counts, key) > 0)
        add_sentence(answer, "gaps", "%" PRIu64 " of %" PRIu64 " %s.", json_count_at(counts, key),
                     json_count_at(counts, of), what);
}

static void answer_isolation(json_t *answer, const json_t *data) {
    const json_t *nodes = json_at(data, "posture.nodes");
    _cleanup_free_ char *vmms = format_at(nodes, "vmms", SHOW_PLAIN);
    uint64_t total = json_count_at(nodes, "total"), kvm = json_count_at(nodes, "kvm");

    add_sentence(answer, "statements",
                 "Each sandbox is a microVM with a kernel of its own. Its VMM has its own uid and namespaces, no "
                 "capabilities, and a seccomp filter.");
    add_sentence(answer, "statements", "%" PRIu64 " of %" PRIu64 " nodes use KVM. The VMMs are: %s.", kvm, total,
                 isempty(vmms) ? "none" : vmms);
    if (total == 0)
        add_sentence(answer, "gaps", "The fleet has no node.");
    if (total > kvm + json_count_at(nodes, "emulated"))
        add_sentence(answer, "gaps", "%" PRIu64 " of %" PRIu64 " nodes have not shown that they can use KVM.",
                     total - kvm - json_count_at(nodes, "emulated"), total);
    add_gap(answer, nodes, "emulated", "total", "nodes run guests under emulation, which is no security boundary");
    add_gap(answer, nodes, "without_limits", "total", "nodes run their VMMs with no limit on memory, CPU or threads");
    add_gap(answer, nodes, "out_of_touch", "total", "nodes are out of touch, so their state is unknown");
}

static void add_spread(json_t *answer, const json_t *spread, const char *from, const char *bound) {
    add_sentence(answer, "statements",
                 "From %s to the last sandbox, over %" PRIu64 " fixes: median %s%s, 95th percentile %s%s, worst %s%s.",
                 from, json_count_at(spread, "sample"), bound,
                 FORMAT_DURATION(json_seconds_at(spread, "median_seconds")), bound,
                 FORMAT_DURATION(json_seconds_at(spread, "p95_seconds")), bound,
                 FORMAT_DURATION(json_seconds_at(spread, "worst_seconds")));
}

static void add_remedies(json_t *answer, const json_t *summary) {
    static const struct {
        const char *path, *words;
    } remedies[] = {
        {.path = "by_remedy.update", .words = "an update would close"},
        {.path = "by_remedy.branch", .words = "only a newer branch or a carried patch would close"},
        {.path = "by_remedy.none", .words = "no maintained release has fixed"},
    };

    ARRAY_FOREACH(remedy, remedies, ELEMENTSOF(remedies)) {
        const json_t *figures = json_at(summary, remedy->path);
        bool could_be_patched = remedy == remedies && json_count_at(figures, "open") > 0;

        if (json_is_integer(json_at(figures, "open")))
            add_sentence(answer, could_be_patched ? "gaps" : "statements",
                         "Known open CVEs that %s: %" PRIu64 ", on %" PRIu64 " sandboxes.", remedy->words,
                         json_count_at(figures, "open"), json_count_at(figures, "sandboxes"));
    }
}

static void answer_latency(json_t *answer, const json_t *data) {
    const json_t *summary = json_at(data, "latency.summary"), *met = json_at(summary, "within_deadline");

    if (!summary) {
        add_sentence(answer, "gaps", "It is not measured: %s.", json_text_at(data, "latency_refusal"));
        return;
    }

    if (json_count_at(summary, "latency.sample") > 0)
        add_spread(answer, json_at(summary, "latency"), "the first upstream fix",
                   json_count_at(summary, "at_least") > 0 ? "at least " : "");
    else
        add_sentence(answer, "gaps",
                     "No fix that came out during the fleet's life has reached every sandbox in this period.");
    if (json_count_at(summary, "since_published.sample") > 0)
        add_spread(answer, json_at(summary, "since_published"), "a fixed kernel's publication", "");

    add_sentence(answer, "statements", "%" PRIu64 " CVEs were closed, and %" PRIu64 " dismissed by people.",
                 json_count_at(summary, "closed"), json_count_at(summary, "dismissed"));
    if (json_is_true(json_at(summary, "open_is_complete")))
        add_sentence(answer, "statements", "%" PRIu64 " are open.", json_count_at(summary, "open"));
    else
        add_sentence(answer, "gaps", "How many are open is not known.");
    add_remedies(answer, summary);
    if (json_count_at(summary, "exposed_again") > 0)
        add_sentence(answer, "statements", "%" PRIu64 " were brought back by a channel that never had the fix.",
                     json_count_at(summary, "exposed_again"));

    JSON_FOREACH(group, json_at(data, "latency.by_priority"))
        if (json_is_null(json_at(group, "open")))
            add_sentence(answer, "gaps", "Open with the priority %s: not known.", json_text_at(group, "name"));
        else if (json_count_at(group, "open") > 0)
            add_sentence(answer, streq(json_text_at(group, "name"), "exploited") ? "gaps" : "statements",
                         "Open with the priority %s: %" PRIu64 ", the oldest for %s.", json_text_at(group, "name"),
                         json_count_at(group, "open"), FORMAT_DURATION(json_seconds_at(group, "oldest_open_seconds")));

    if (json_count_at(met, "of") == 0)
        add_sentence(answer, "gaps", "No deadline is set, or none has come.");
    else
        add_sentence(answer, json_count_at(met, "count") < json_count_at(met, "of") ? "gaps" : "statements",
                     "%" PRIu64 " of %" PRIu64 " CVEs met their deadline.", json_count_at(met, "count"),
                     json_count_at(met, "of"));
    JSON_FOREACH(feed, json_at(data, "latency.feeds"))
        if (json_time_at(feed, "as_of") > 0)
            add_sentence(answer, "statements", "The feed %s is of %.10s.", json_text_at(feed, "name"),
                         json_text_at(feed, "as_of"));
    json_array_extend(json_at(answer, "gaps"), json_at(data, "latency.warnings"));
}

static void answer_filters(json_t *answer, const json_t *data) {
    const json_t *sandboxes = json_at(data, "posture.sandboxes");

    add_sentence(answer, "statements",
                 "DNS, egress and bandwidth are filtered on the host, by a process that holds no keys. Nothing is "
                 "forwarded, so with no rule or no filter nothing passes.");
    add_sentence(answer, "statements", "%" PRIu64 " of %" PRIu64 " running sandboxes have no network at all.",
                 json_count_at(sandboxes, "without_network"), json_count_at(sandboxes, "total"));
    add_gap(answer, sandboxes, "only_audited", "total", "sandboxes have a policy that only audits, and blocks nothing");
    add_gap(answer, json_at(data, "posture.nodes"), "with_network_problem", "total",
            "nodes report a problem with their gateway");
    add_gap(answer, json_at(data, "posture.nodes"), "out_of_touch", "total",
            "nodes are out of touch, so they may enforce an older policy");
}

static void answer_keys(json_t *answer, const json_t *data) {
    const json_t *secrets = json_at(data, "posture.secrets");

    add_sentence(answer, "statements",
                 "%" PRIu64 " secrets are brokered, for %" PRIu64 " sandboxes. A task holds a token, and the broker on "
                 "the host puts the key in its place.",
                 json_count_at(secrets, "total"), json_count_at(data, "posture.sandboxes.with_secrets"));
    add_sentence(answer, "statements", "They are encrypted in the database, under a key that is %s.",
                 json_is_true(json_at(secrets, "key_is_apart")) ? "in a file that is configured apart from it"
                                                                : "in a file beside it");
    add_sentence(answer, "statements",
                 "A node holds only its sandboxes' keys, in memory, and drops them %s after it was last in touch.",
                 FORMAT_DURATION(json_seconds_at(secrets, "lease_seconds")));
    add_sentence(answer, "statements",
                 "Refit cannot see a key that someone puts into a sandbox's files or environment.");
    add_gap(answer, secrets, "with_unrevoked_keys", "total",
            "secrets have an earlier key that is not known to be revoked");
    if (json_count_at(secrets, "total") == 0)
        add_sentence(answer, "gaps", "No secret is brokered, so any key that a sandbox uses is inside it.");
}

static void answer_caps(json_t *answer, const json_t *data) {
    const json_t *sandboxes = json_at(data, "posture.sandboxes");

    add_sentence(answer, "statements",
                 "Each of %" PRIu64 " running sandboxes has fixed CPUs, memory and disk. Budgets and bandwidth are "
                 "enforced on the host.",
                 json_count_at(sandboxes, "total"));
    add_gap(answer, sandboxes, "without_budget", "with_secrets", "sandboxes with a secret have no budget");
    add_gap(answer, sandboxes, "without_bandwidth_limit", "total",
            "sandboxes have a network and no limit on its bandwidth");
    add_gap(answer, sandboxes, "without_time_to_live", "total", "sandboxes have no time to live");
}

static void answer_record(json_t *answer, const json_t *data) {
    size_t count = 0, open = 0;

    if (json_is_null(json_at(data, "audit.fault")))
        add_sentence(answer, "statements", "The audit log's chain is whole, and its head is %s.",
                     json_text_at(data, "audit.head"));
    else
        add_sentence(answer, "gaps", "The audit log is not whole: %s.", json_text_at(data, "audit.fault"));

    JSON_FOREACH(incident, json_at(data, "incidents")) {
        bool is_open = json_time_at(incident, "closed") == 0;

        if (json_is_true(json_at(incident, "drill")))
            continue;

        open += is_open;
        if (++count <= INCIDENTS_NAMED)
            add_sentence(
                answer, "statements", "Incident %" PRIu64 " was opened at %.19sZ, and %s%s.",
                json_count_at(incident, "id"), json_text_at(incident, "opened"), is_open ? "is open" : "closed after ",
                is_open ? ""
                        : FORMAT_DURATION(MAX(json_time_at(incident, "closed"), json_time_at(incident, "opened")) -
                                          json_time_at(incident, "opened")));
    }
    add_sentence(answer, "statements", "Incidents in all, not counting drills: %zu.", count);
    if (open > 0)
        add_sentence(answer, "gaps", "Incidents that are still open: %zu.", open);
}

static void answer_drill(json_t *answer, const json_t *data) {
    JSON_FOREACH(incident, json_at(data, "incidents")) {
        const json_t *result = json_at(incident, "result");

        if (!json_is_true(json_at(incident, "drill")) || json_time_at(incident, "closed") == 0)
            continue;

        add_sentence(answer, json_is_true(json_at(result, "passed")) ? "statements" : "gaps",
                     "The last drill was at %.19sZ. %s", json_text_at(incident, "opened"),
                     json_text_at(incident, "resolution"));
        JSON_FOREACH(wall, json_at(result, "walls")) {
            const char *name = json_text_at(wall, "wall");
            bool is_timed = json_at(json_at(result, "seconds"), name);

            add_sentence(answer, json_is_true(json_at(wall, "held")) ? "statements" : "gaps", "%s: %s%s%s.", name,
                         json_text_at(wall, "finding"), is_timed ? ", after " : "",
                         is_timed ? FORMAT_DURATION(json_seconds_at(json_at(result, "seconds"), name)) : "");
        }
        return;
    }
    add_sentence(answer, "gaps", "No drill has been held.");
}

json_t *answer_claims(const json_t *data) {
    static const struct {
        const char *id, *heading, *claim;
        void (*answer)(json_t *answer, const json_t *data);
    } sections[] = {
        {
            .id = "isolation",
            .heading = "What isolates each sandbox?",
            .claim = "Is each behind a hardware boundary, with limits?",
            .answer = answer_isolation,
        },
        {
            .id = "fixes",
            .heading = "How long did fixes take?",
            .claim = "Is that measured, and within the deadlines?",
            .answer = answer_latency,
        },
        {
            .id = "filters",
            .heading = "Where are filters enforced?",
            .claim = "Is every sandbox filtered from outside?",
            .answer = answer_filters,
        },
        {
            .id = "keys",
            .heading = "Where do keys live?",
            .claim = "Are they kept out of the sandboxes?",
            .answer = answer_keys,
        },
        {
            .id = "caps",
            .heading = "What caps each task?",
            .claim = "Is every sandbox capped in spend, bandwidth and time?",
            .answer = answer_caps,
        },
        {
            .id = "incidents",
            .heading = "What is the incident record?",
            .claim = "Is it whole, with nothing open?",
            .answer = answer_record,
        },
        {
            .id = "drill",
            .heading = "When was the last drill?",
            .claim = "Did every wall hold?",
            .answer = answer_drill,
        },
    };
    json_t *answers = json_array();

    ARRAY_FOREACH(section, sections, ELEMENTSOF(sections)) {
        json_t *answer = json_build("{ss ss ss sn s[] s[]}", "id", section->id, "question", section->heading, "claim",
                                    section->claim, "answer", "statements", "gaps");

        section->answer(answer, data);
        json_object_set_new(answer, "answer", json_text(json_array_size(json_at(answer, "gaps")) > 0 ? "no" : "yes"));
        json_array_append_new(answers, answer);
    }
    return answers;
}
