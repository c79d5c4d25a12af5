/* Policies, and their log. */
#include "coordinator/fleet/policies.h"
#include "coordinator/api/arguments.h"
#include "coordinator/api/lists.h"
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "coordinator/fleet/traces.h"
#include "lib/base/text.h"
#include "lib/client/full-name.h"

static json_t *describe_policy(const Request *request, const void *record) {
    const StoredPolicy *policy = record;
    json_t *description;
    uint64_t sandboxes = 0;

    if (!policy_is_visible(request->api->fleet, &request->caller, policy->name))
        return NULL;

    description = must(json_loads(policy->text, 0, NULL));

    MAP_FOREACH(const Profile, profile, &request->api->fleet->profiles)
        sandboxes += streq(profile->policy, policy->name) && caller_sees(&request->caller, profile->owner)
                         ? profile->sandboxes
                         : 0;

    json_object_update_new(description,
                           JSON_OBJECT({"sandboxes", json_count(sandboxes)}, {"author", json_text(policy->author)},
                                       {"applied", json_time(policy->applied_usec)}));
    return description;
}

static int list_policies(Request *request) {
    return request_reply_list(request, "policies", &request->api->fleet->policies, describe_policy);
}

static int show_policy(Request *request) {
    StoredPolicy *policy;
    int r;

    r = policy_find(request->api->fleet, &request->caller, request->parameter, &policy, &request->error);
    if (r < 0)
        return r;

    return request_reply(request, 200, describe_policy(request, policy));
}

/* Those go on under the policy as it was, until their nodes are back. */
static uint64_t count_on_silent_nodes(const Fleet *fleet, const char *policy) {
    Clock now = clock_now();
    uint64_t count = 0;

    MAP_FOREACH(const Node, node, &fleet->nodes) {
        if (!node_is_silent(node, now))
            continue;

        MAP_FOREACH(const Sandbox, sandbox, &node->sandboxes)
            count += streq(sandbox->settings.profile->policy, policy);
    }
    return count;
}

static int apply_policy(Request *request) {
    _cleanup_(policy_done) Policy policy = {0};
    Fleet *fleet = request->api->fleet;
    json_t *reply;
    int r;

    r = request_check_name(request);
    if (r < 0)
        return r;

    r = request_parse_body(request);
    if (r < 0)
        return r;

    r = policy_read(&request->body, &policy, &request->error);
    if (r < 0)
        return r;

    if (!isempty(policy.name) && !streq(policy.name, request->parameter))
        return document_error(&request->body, "name", &request->error, "is not the one in the path");

    STRING_COPY(policy.name, request->parameter);
    r = policy_apply(fleet, &request->caller, &policy, &request->error);
    if (r < 0)
        return r;

    reply = describe_policy(request, map_get(&fleet->policies, policy.name));
    json_object_set_new(reply, "on_silent_nodes", json_count(count_on_silent_nodes(fleet, policy.name)));
    return request_reply(request, r > 0 ? 201 : 200, reply);
}

static int remove_policy(Request *request) {
    StoredPolicy *policy;
    int r;

    r = policy_find(request->api->fleet, &request->caller, request->parameter, &policy, &request->error);
    if (r < 0)
        return r;

    r = policy_remove(request->api->fleet, &request->caller, policy, &request->error);
    if (r < 0)
        return r;

    return request_reply_removed(request);
}

static json_t *describe_entry(const Request *request, const void *record) {
    const TrafficEntry *entry = record;
    _cleanup_free_ char *tenant = full_name_tenant(entry->sandbox);

    return JSON_OBJECT({"sandbox", json_text(full_name_last_part(entry->sandbox))}, {"tenant", json_text(tenant)},
                       {"policy", json_text(entry->policy)}, {"host", json_text(entry->host)},
                       {"port", entry->port == ANY_PORT ? json_null() : json_count(entry->port)},
                       {"outcome", json_text(outcome_names[entry->outcome])}, {"rule", json_text(entry->rule)},
                       {"count", json_count(entry->count)}, {"bytes_sent", json_count(entry->bytes_sent)},
                       {"bytes_received", json_count(entry->bytes_received)}, {"first", json_time(entry->first_usec)},
                       {"last", json_time(entry->last_usec)});
}

static bool passes(const Request *request, const char *parameter, const char *value) {
    return streq(text_or(http_query(request->http, parameter), value), value);
}

static int list_traffic(Request *request) {
    _cleanup_(keyed_list_done) KeyedList list = {0};
    const char *sandbox = http_query(request->http, "sandbox");
    usec_t since = 0;
    json_t *page;
    int r;

    r = request_query_choice(request, "outcome", outcome_names);
    if (r < 0)
        return r;

    r = request_query_time(request, "since", &since);
    if (r < 0)
        return r;

    MAP_FOREACH(const TrafficEntry, entry, &request->api->fleet->traffic)
        if (entry->last_usec >= since && (!sandbox || mention_matches(sandbox, entry->sandbox)) &&
            passes(request, "policy", entry->policy) && passes(request, "outcome", outcome_names[entry->outcome]) &&
            caller_sees(&request->caller, entry->owner))
            keyed_list_add(&list, xasprintf(KEY_NUMBER "%s", ~entry->last_usec, entry->id), entry);

    r = request_page(request, "decisions", &list.records, describe_entry, &page);
    if (r < 0)
        return r;

    json_object_set_new(page, "total", json_count(list.records.count));
    return request_reply(request, 200, page);
}

const Route policy_routes[] = {
    {"GET", "/v1/policies", MAY_READ_OWN, list_policies, QUERY(PAGING), .is_bulk = true},
    {"GET", "/v1/policies/*", MAY_READ_OWN, show_policy},
    {"PUT", "/v1/policies/*", MAY_OPERATE, apply_policy},
    {"DELETE", "/v1/policies/*", MAY_OPERATE, remove_policy},
    {"GET", "/v1/traffic", MAY_READ_OWN, list_traffic, QUERY(PAGING, "sandbox", "policy", "outcome", "since"),
     .is_bulk = true},
    {0},
};
