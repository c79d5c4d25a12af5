/* refit audit. The command line checks the chain itself, so that it need not trust the coordinator. */
#include "lib/client/audit.h"

#include "cli/incident/incident.h"
#include "lib/base/text.h"

#define LISTED_DEFAULT 50

int audit_walk(Invocation *invocation, uint64_t after, uint64_t incident, AuditVisitor visit, void *userdata,
               json_t **ret_head) {
    _cleanup_free_ char *filter = incident > 0 ? xasprintf("&incident=%" PRIu64, incident) : NULL;

    for (;;) {
        _cleanup_free_ char *path = xasprintf("/v1/audit?after=%" PRIu64 "%s", after, text_or(filter, ""));
        _cleanup_json_ json_t *page = NULL;
        uint64_t start = after;
        int r;

        r = remote_call(invocation, "GET", path, NULL, &page);
        if (r < 0)
            return r;

        JSON_FOREACH(entry, json_at(page, "entries")) {
            r = visit(entry, userdata);
            if (r < 0)
                return r;

            after = MAX(after, json_count_at(entry, "id"));
        }

        if (after == start || after >= json_count_at(page, "head.id")) {
            if (ret_head)
                *ret_head = json_incref(json_at(page, "head"));
            return 0;
        }
    }
}

int audit_collect(json_t *entry, void *userdata) {
    return json_array_append(userdata, entry);
}

typedef struct Chain {
    uint64_t count;
    Digest hash;
    uint64_t earlier_count;
    const char *earlier_hash;
    char *base;  /* NUMBER:HASH of the last entry that was pruned, until one is found that says so */
    char *fault; /* the first */
} Chain;

static void chain_done(Chain *chain) {
    free(chain->base);
    free(chain->fault);
}

static void begin_chain(Chain *chain, const json_t *base) {
    chain->count = json_count_at(base, "id");
    if (chain->count == 0)
        return;

    STRING_COPY(chain->hash.hex, json_text_at(base, "hash"));
    chain->base = xasprintf("%" PRIu64 ":%s", chain->count, chain->hash.hex);
    if (chain->earlier_hash && chain->earlier_count <= chain->count)
        chain->fault = xasprintf("it was pruned up to entry %" PRIu64 ", and the earlier head with it", chain->count);
}

static int check_entry(json_t *entry, void *userdata) {
    uint64_t id = json_count_at(entry, "id");
    Chain *chain = userdata;

    if (chain->fault)
        return 0;

    if (chain->base && streq(json_text_at(entry, "action"), AUDIT_PRUNE_ACTION) &&
        streq(json_text_at(entry, "detail"), chain->base))
        free(TAKE_PTR(chain->base));

    chain->hash = audit_hash(chain->hash.hex, entry);
    if (id != ++chain->count)
        chain->fault = xasprintf("entry %" PRIu64 " is missing", chain->count);
    else if (!streq(chain->hash.hex, json_text_at(entry, "hash")))
        chain->fault = xasprintf("entry %" PRIu64 " was changed, or does not follow from the one before", id);
    else if (id == chain->earlier_count && !streq(chain->hash.hex, chain->earlier_hash))
        chain->fault = xasprintf("the log up to entry %" PRIu64 " is not the one that the earlier head stands for", id);
    return 0;
}

int audit_verify(Invocation *invocation, const char *earlier_head, json_t **ret) {
    _cleanup_free_ char *copy = earlier_head ? xstrdup(earlier_head) : NULL;
    char *hash = copy ? text_strip(copy) : NULL, *count = strsep(&hash, ":");
    _cleanup_json_ json_t *first = NULL, *head = NULL;
    _cleanup_(chain_done) Chain chain = {.earlier_hash = hash};
    uint64_t expected;
    int r;

    if (earlier_head && (!hash || !digest_is_valid(hash) || parse_uint(count, &chain.earlier_count) < 0))
        return error_set(invocation->error, -EINVAL, "--head must be NUMBER:HASH, as an earlier check printed it");

    r = remote_call(invocation, "GET", "/v1/audit?limit=1", NULL, &first);
    if (r < 0)
        return r;

    begin_chain(&chain, json_at(first, "base"));
    r = audit_walk(invocation, chain.count, 0, check_entry, &chain, &head);
    if (r < 0)
        return r;

    expected = MAX(json_count_at(head, "id"), chain.earlier_count);
    if (!chain.fault && chain.count < expected)
        chain.fault = xasprintf("its tail was cut: it ends at entry %" PRIu64 ", and had reached %" PRIu64, chain.count,
                                expected);
    if (!chain.fault && !streq(chain.hash.hex, json_text_at(head, "hash")))
        chain.fault = xstrdup("its last entry is not the one that the coordinator wrote");
    if (!chain.fault && chain.base)
        chain.fault = xstrdup("its start was cut, and no entry says that it was pruned");

    *ret =
        JSON_OBJECT({"entries", json_count(chain.count)}, {"fault", json_text(chain.fault)},
                    {"head", chain.fault ? json_null() : json_sprintf("%" PRIu64 ":%s", chain.count, chain.hash.hex)});
    return 0;
}

static int run_verify(Invocation *invocation) {
    _cleanup_json_ json_t *result = NULL;
    int r;

    r = audit_verify(invocation, option(invocation, "head"), &result);
    if (r < 0)
        return r;

    if (json_is_null(json_at(result, "fault")))
        return print_outcome(invocation->json, result,
                             "The log is whole. Keep its head elsewhere, for --head next time: %s",
                             json_text_at(result, "head"));

    print_outcome(invocation->json, result, "The log is not whole: %s.", json_text_at(result, "fault"));
    return 1;
}

static void print_entries(const json_t *entries, const Column *columns) {
    JSON_FOREACH(entry, entries)
        if (json_is_true(json_at(entry, "drill")))
            json_object_set_new(entry, "incident", json_sprintf("drill %" PRIu64, json_count_at(entry, "incident")));
    print_table(entries, columns);
}

static int run_list(Invocation *invocation) {
    static const Column columns[] = {
        {"ENTRY", "id"},
        {"TIME", "time", SHOW_TIME},
        {"WHO", "actor"},
        {"WHAT", "action"},
        {"SUBJECT", "subject"},
        {"INCIDENT", "incident"},
        {"DETAIL", "detail", SHOW_BRIEF},
        {0},
    };
    _cleanup_json_ json_t *entries = json_array(), *first = NULL, *reply = NULL;
    const char *after_text = option(invocation, "after");
    uint64_t after = 0;
    json_t *head;
    int r;

    if (after_text && parse_uint(after_text, &after) < 0)
        return error_set(invocation->error, -EINVAL, "--after must be an entry's number, or 0 for all");

    if (!after_text) {
        r = remote_call(invocation, "GET", "/v1/audit?limit=1", NULL, &first);
        if (r < 0)
            return r;

        after = MAX(json_count_at(first, "head.id"), LISTED_DEFAULT) - LISTED_DEFAULT;
    }

    r = audit_walk(invocation, after, 0, audit_collect, entries, &head);
    if (r < 0)
        return r;

    reply = JSON_OBJECT({"entries", json_incref(entries)}, {"head", head});
    if (invocation->json)
        print_json(reply);
    else
        print_entries(entries, columns);
    return 0;
}

static const Option list_options[] = {
    {"after", "NUMBER", "Every entry after this one (default: the last " STRINGIFY(LISTED_DEFAULT) ")"}, {0}};
static const Option verify_options[] = {{"head", "NUMBER:HASH", "An earlier head, which the log must still hold"}, {0}};

const Command audit_commands[] = {
    {
        .name = "audit list",
        .summary = "Show who did what, and when",
        .example = "refit audit list --after 0 --json",
        .options = list_options,
        .run = run_list,
    },
    {
        .name = "audit verify",
        .summary = "Check the audit log for an edit, a gap or a cut tail",
        .example = "refit audit verify",
        .options = verify_options,
        .run = run_verify,
    },
    {0},
};
