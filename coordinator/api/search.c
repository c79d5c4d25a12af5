/* Finds anything by its id, its name or a part of that, and a CVE by its title or its files too. */
#include <inttypes.h>
#include <limits.h>

#include "coordinator/api/arguments.h"
#include "coordinator/api/job.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/api/sandbox-description.h"
#include "coordinator/coverage/history.h"
#include "lib/base/text.h"
#include "lib/client/full-name.h"

#define MATCHES_DEFAULT 10
#define MATCHES_MAX 100
#define OFFSET_MAX 20000

typedef struct Match {
    const void *record;
    const char *name;
    int rank; /* the lower comes first */
} Match;

/* It counts them all, and keeps as many of the first as the page needs. */
typedef struct Matches {
    Match *items;
    size_t count, wanted;
    uint64_t total;
} Matches;

typedef struct Search {
    BackgroundJob job;
    Vector words;
    int kind; /* -1 for all */
    uint64_t offset, limit;
    History history;
    json_t *groups;
} Search;

/* A kind of record that is in the fleet's memory. */
typedef struct Searchable {
    void (*find)(const Fleet *fleet, const Search *search, Matches *matches);
    json_t *(*describe)(const Fleet *fleet, const void *record);
} Searchable;

static int compare_matches(const void *a, const void *b) {
    const Match *left = a, *right = b;

    return left->rank != right->rank ? CMP(left->rank, right->rank) : strverscmp(left->name, right->name);
}

static void keep_first(Matches *matches) {
    if (matches->count > 0)
        qsort(matches->items, matches->count, sizeof(Match), compare_matches);
    matches->count = MIN(matches->count, matches->wanted);
}

static void add_match(Matches *matches, const void *record, const char *name, int rank) {
    const Match match = {.record = record, .name = name, .rank = rank};

    if (matches->total++ > 2 * matches->wanted && compare_matches(&match, &matches->items[matches->wanted - 1]) > 0)
        return;

    matches->items[matches->count++] = match;
    if (matches->count > 2 * matches->wanted)
        keep_first(matches);
}

/* A name that is exactly what was typed comes first. */
static void add_named(Matches *matches, const Search *search, const void *record, const char *name) {
    add_match(matches, record, name, strcasecmp(full_name_last_part(name), search->words.items[0]) != 0);
}

/* `id` may be "". */
static bool has_words(const Search *search, const char *text, const char *id) {
    VECTOR_FOREACH(const char, word, &search->words)
        if (!strcasestr(text, word) && !id_starts_with(id, word))
            return false;
    return true;
}

/* Takes `detail`. */
static json_t *describe_match(const char *id, const char *name, char *detail) {
    _cleanup_free_ char *text = detail;

    return JSON_OBJECT({"id", json_text(id)}, {"name", json_text(name)}, {"detail", json_text(text)});
}

static void find_kernels(const Fleet *fleet, const Search *search, Matches *matches) {
    MAP_FOREACH(const Kernel, kernel, &fleet->kernels)
        if (has_words(search, kernel->release, kernel->digest))
            add_named(matches, search, kernel, kernel->release);
}

static json_t *describe_kernel(const Fleet *fleet, const void *record) {
    const Kernel *kernel = record;

    return describe_match(
        kernel->digest, kernel->release,
        xasprintf(DIGEST_SHORT ", published %s", kernel->digest, FORMAT_TIME(kernel->published_usec)));
}

static void find_sandboxes(const Fleet *fleet, const Search *search, Matches *matches) {
    MAP_FOREACH(const Sandbox, sandbox, &fleet->sandboxes)
        if (sandbox_has_words(sandbox, &search->words))
            add_named(matches, search, sandbox, sandbox->name);
}

static json_t *describe_found_sandbox(const Fleet *fleet, const void *record) {
    const Sandbox *sandbox = record;

    return describe_match(sandbox->name, sandbox->name,
                          xasprintf("%s on node %s, in channel %s", name_sandbox_state(sandbox),
                                    sandbox->placement.node_name, sandbox_channel(sandbox)));
}

static void find_tenants(const Fleet *fleet, const Search *search, Matches *matches) {
    MAP_FOREACH(const Tenant, tenant, &fleet->tenants)
        if (has_words(search, tenant->name, tenant->id))
            add_named(matches, search, tenant, tenant->name);
}

static json_t *describe_tenant(const Fleet *fleet, const void *record) {
    const Tenant *tenant = record;
    size_t count = tenant->sandboxes.count;

    return describe_match(tenant->name, tenant->name,
                          xasprintf("%zu %s", count, plural(count, "sandbox", "sandboxes")));
}

static void find_nodes(const Fleet *fleet, const Search *search, Matches *matches) {
    MAP_FOREACH(const Node, node, &fleet->nodes)
        if (has_words(search, node->name, ""))
            add_named(matches, search, node, node->name);
}

static json_t *describe_node(const Fleet *fleet, const void *record) {
    const Node *node = record;

    return describe_match(
        node->name, node->name,
        xasprintf("%s, %s", presence_names[node_presence(node, clock_now())], service_names[node->service]));
}

static void find_secrets(const Fleet *fleet, const Search *search, Matches *matches) {
    MAP_FOREACH(const Secret, secret, &fleet->secrets) {
        _cleanup_free_ char *text = xasprintf("%s %s %s", secret->name, secret->key_id, secret->old_key_id);

        if (has_words(search, text, ""))
            add_named(matches, search, secret, secret->name);
    }
}

static json_t *describe_secret(const Fleet *fleet, const void *record) {
    const Secret *secret = record;

    return describe_match(secret->name, secret->name, xasprintf("version %" PRIu64, secret->version));
}

/* Takes `detail`. */
static json_t *describe_numbered(const char *noun, uint64_t id, char *detail) {
    _cleanup_free_ char *number = xasprintf("%" PRIu64, id), *name = xasprintf("%s %s", noun, number);

    return describe_match(number, name, detail);
}

/* The one whose number was typed comes first, and then the latest. Takes `summary`. */
static void match_numbered(const Search *search, Matches *matches, const void *record, const char *noun, uint64_t id,
                           char *summary) {
    _cleanup_free_ char *number = xasprintf("%" PRIu64, id), *text = xasprintf("%s %s %s", noun, number, summary);

    free(summary);
    if (has_words(search, text, ""))
        add_match(matches, record, "", strings_contain(&search->words, number) ? INT_MIN : -(int)id);
}

static char *summarise_rollout(const Fleet *fleet, const Rollout *rollout) {
    const Kernel *kernel = map_get(&fleet->kernels, rollout->to_kernel);

    return xasprintf("%s to Linux %s: %s", rollout->channel, kernel ? kernel->release : "?",
                     rollout_state_names[rollout->state]);
}

static void find_rollouts(const Fleet *fleet, const Search *search, Matches *matches) {
    VECTOR_FOREACH(const Rollout, rollout, &fleet->rollouts)
        match_numbered(search, matches, rollout, "rollout", rollout->id, summarise_rollout(fleet, rollout));
}

static json_t *describe_found_rollout(const Fleet *fleet, const void *record) {
    return describe_numbered("Rollout", ((const Rollout *)record)->id, summarise_rollout(fleet, record));
}

static void find_incidents(const Fleet *fleet, const Search *search, Matches *matches) {
    VECTOR_FOREACH(const Incident, incident, &fleet->incidents)
        match_numbered(search, matches, incident, "incident", incident->id, xstrdup(incident->title));
}

static json_t *describe_found_incident(const Fleet *fleet, const void *record) {
    const Incident *incident = record;

    return describe_numbered("Incident", incident->id, xstrdup(incident->title));
}

/* CVEs are last, and have no row below, because only the advisor's thread may read them. */
static const char *const kind_names[] = {"sandboxes", "nodes",     "kernels", "tenants", "secrets",
                                         "rollouts",  "incidents", "cves",    NULL};

static const Searchable searchables[] = {
    {find_sandboxes, describe_found_sandbox},  {find_nodes, describe_node},     {find_kernels, describe_kernel},
    {find_tenants, describe_tenant},           {find_secrets, describe_secret}, {find_rollouts, describe_found_rollout},
    {find_incidents, describe_found_incident},
};

#define KIND_CVES ((int)ELEMENTSOF(searchables))

static Matches matches_new(const Search *search) {
    size_t wanted = search->offset + search->limit;

    return (Matches){.items = xcalloc(2 * wanted + 1, sizeof(Match)), .wanted = wanted};
}

static void matches_done(Matches *matches) {
    free(matches->items);
}

/* Takes `total`, and gives the list for its matches. */
static json_t *add_group(Search *search, int kind, json_t *total) {
    json_t *list = json_array();

    json_array_append_new(search->groups,
                          JSON_OBJECT({"kind", json_text(kind_names[kind])}, {"total", total}, {"matches", list}));
    return list;
}

static void search_fleet(Search *search, const Fleet *fleet, int kind) {
    _cleanup_(matches_done) Matches matches = matches_new(search);
    json_t *list;

    searchables[kind].find(fleet, search, &matches);
    keep_first(&matches);

    list = add_group(search, kind, json_count(matches.total));
    for (size_t i = search->offset; i < matches.count; i++)
        json_array_append_new(list, searchables[kind].describe(fleet, matches.items[i].record));
}

static json_t *list_open_kernels(const History *history, const Cve *cve) {
    json_t *list = json_array();

    ARRAY_FOREACH(judged, history->kernels, history->kernel_count)
        if (verdict_is_open(judged->judgements->items[cve->index].verdict))
            json_array_append_new(list, JSON_OBJECT({"digest", json_text(judged->kernel->digest)},
                                                    {"release", json_text(judged->kernel->release)}));
    return list;
}

static bool cve_has_words(const Cve *cve, const Vector *words) {
    VECTOR_FOREACH(const char, word, words)
        if (!cve_mentions(cve, word))
            return false;
    return true;
}

/* The one whose id was typed, then those that are open on some kernel, and within each group the newest. */
static int rank_cve(const Search *search, const Knowledge *knowledge, const Cve *cve) {
    bool is_open = false;

    ARRAY_FOREACH(judged, search->history.kernels, search->history.kernel_count)
        is_open |= verdict_is_open(judged->judgements->items[cve->index].verdict);

    if (strcasecmp(cve->id, search->words.items[0]) == 0)
        return INT_MIN;
    return -(int)(cve->index + (is_open ? knowledge->cves.count : 0));
}

static int search_cves(Search *search, Error *error) {
    _cleanup_(matches_done) Matches matches = matches_new(search);
    Advisor *advisor = search->job.request->api->advisor;
    const Knowledge *knowledge;
    json_t *list;
    int r;

    r = advisor_knowledge(advisor, &knowledge, error);
    if (r < 0)
        return r;

    ARRAY_FOREACH(judged, search->history.kernels, search->history.kernel_count) {
        r = advisor_judgements(advisor, judged->kernel->digest, &judged->judgements, error);
        if (r < 0)
            return r;
    }

    VECTOR_FOREACH(const Cve, cve, &knowledge->cves)
        if (cve_has_words(cve, &search->words))
            add_match(&matches, cve, cve->id, rank_cve(search, knowledge, cve));
    keep_first(&matches);

    list = add_group(search, KIND_CVES, json_count(matches.total));
    for (size_t i = search->offset; i < matches.count; i++) {
        const Cve *cve = matches.items[i].record;
        json_t *match = describe_match(cve->id, cve->id, xstrdup(cve_title(cve)));

        json_object_set_new(match, "open_on", list_open_kernels(&search->history, cve));
        json_array_append_new(list, match);
    }
    return 0;
}

/* With no advisories the rest is still found, and the count of CVEs is unknown. */
static int answer(BackgroundJob *job) {
    Search *search = (Search *)job;
    json_t *warnings = json_array();
    Error error;

    if ((search->kind < 0 || search->kind == KIND_CVES) && search_cves(search, &error) < 0) {
        add_group(search, KIND_CVES, json_null());
        json_array_append_new(warnings, json_text(error.message));
    }

    job->reply = JSON_OBJECT({"groups", TAKE_PTR(search->groups)}, {"warnings", warnings});
    return 0;
}

static void release(BackgroundJob *job) {
    strings_done(&((Search *)job)->words);
    history_done(&((Search *)job)->history);
}

static int read_search(Request *request, Search *search) {
    const char *text;
    int r;

    r = request_query_filter(request, "kind", kind_names, &search->kind);
    if (r < 0)
        return r;

    r = request_query_count(request, "offset", 0, OFFSET_MAX, &search->offset);
    if (r < 0)
        return r;

    r = request_query_count(request, "limit", 1, MATCHES_MAX, &search->limit);
    if (r < 0)
        return r;

    r = request_query_words(request, "text", &text);
    if (r < 0)
        return r;

    search->words = words_split(text_or(text, ""));
    if (search->words.count == 0)
        return error_set(&request->error, -EINVAL, "\"text\" must have a word to search for");
    return 0;
}

static int show_matches(Request *request) {
    Search search = {.job = {.request = request, .run = answer, .release = release}, .limit = MATCHES_DEFAULT};
    int r;

    r = read_search(request, &search);
    if (r < 0)
        return r;

    search.groups = json_array();
    for (int kind = 0; kind < KIND_CVES; kind++)
        if (search.kind < 0 || search.kind == kind)
            search_fleet(&search, request->api->fleet, kind);

    search.history = history_of_kernels(request->api->fleet);
    return job_submit(xmemdup(&search, sizeof(search)));
}

const Route search_routes[] = {
    {"GET", "/v1/search", MAY_READ_FLEET, show_matches, QUERY("text", "kind", "offset", "limit"), .is_bulk = true},
    {0},
};
