/* How many nodes and sandboxes lack each safeguard: the counts that an evidence report rests on. */
#include "coordinator/api/reply.h"
#include "coordinator/api/routes.h"
#include "lib/base/text.h"

static void add_if(json_t *counts, const char *key, bool holds) {
    json_object_set_new(counts, key, json_count(json_count_at(counts, key) + holds));
}

static void count_node(json_t *counts, const Node *node) {
    add_if(counts, "total", node);
    add_if(counts, "kvm", node && node->accelerator == NODE_REPORT__ACCELERATOR__KVM);
    add_if(counts, "emulated", node && node->accelerator == NODE_REPORT__ACCELERATOR__EMULATION);
    add_if(counts, "without_limits", node && node->report && !node->report->has_limits);
    add_if(counts, "out_of_touch", node && !node_is_online(node, clock_now()));
    add_if(counts, "with_network_problem", node && node->report && !isempty(node->report->network_problem));
}

static json_t *describe_nodes(const Fleet *fleet) {
    _cleanup_strings_ Vector vmms = {0};
    json_t *counts = json_object();

    count_node(counts, NULL);
    MAP_FOREACH(const Node, node, &fleet->nodes)
        if (node->service != NODE_RETIRED) {
            count_node(counts, node);
            if (!isempty(node->vmm) && vmms.count < 16 && !strings_contain(&vmms, node->vmm))
                strings_add(&vmms, node->vmm);
        }

    strings_sort(&vmms);
    json_object_set_new(counts, "vmms", json_texts(&vmms));
    return counts;
}

static json_t *describe_sandboxes(const Fleet *fleet) {
    uint64_t total = 0, offline = 0, audited = 0, unthrottled = 0, keyed = 0, unbudgeted = 0, endless = 0;
    _cleanup_(map_done) Map auditing = {0}, unlimited = {0};

    MAP_FOREACH(const StoredPolicy, stored, &fleet->policies) {
        _cleanup_json_ json_t *policy = json_loads(stored->text, 0, NULL);

        if (streq(json_text_at(policy, "mode"), "audit"))
            map_put(&auditing, stored->name, stored);
        if (isempty(json_text_at(policy, "bandwidth")))
            map_put(&unlimited, stored->name, stored);
    }

    MAP_FOREACH(const Sandbox, sandbox, &fleet->sandboxes) {
        if (sandbox->order.goal != SANDBOX_SPEC__GOAL__RUNNING || sandbox->drill > 0)
            continue;

        total++;
        offline += isempty(sandbox->settings.profile->policy);
        audited += map_get(&auditing, sandbox->settings.profile->policy) != NULL;
        unthrottled += map_get(&unlimited, sandbox->settings.profile->policy) != NULL;
        keyed += !isempty(sandbox->settings.profile->secrets);
        unbudgeted += !isempty(sandbox->settings.profile->secrets) &&
                      cost_equal(&sandbox->settings.profile->budget, &NO_BUDGET) &&
                      cost_equal(&sandbox->settings.profile->task_budget, &NO_BUDGET);
        endless += sandbox->settings.expires_usec == 0;
    }

    return JSON_OBJECT({"total", json_count(total)}, {"without_network", json_count(offline)},
                       {"only_audited", json_count(audited)}, {"without_bandwidth_limit", json_count(unthrottled)},
                       {"with_secrets", json_count(keyed)}, {"without_budget", json_count(unbudgeted)},
                       {"without_time_to_live", json_count(endless)},
                       {"in_quarantine", json_count(fleet->quarantined.count)});
}

static int show_posture(Request *request) {
    const Api *api = request->api;
    json_t *rules = json_object();
    uint64_t unrevoked = 0;

    MAP_FOREACH(const Secret, secret, &api->fleet->secrets)
        unrevoked += !isempty(secret->unrevoked_versions);

    for (size_t kind = 0; kind < SANDBOX_ALARM_COUNT; kind++)
        json_object_set_new(rules, alarm_kind_names[kind],
                            json_text(reaction_names[api->alarm_rules->reactions[kind]]));

    return request_reply(
        request, 200,
        JSON_OBJECT({"fleet", json_text(api->fleet->identity->fleet)}, {"nodes", describe_nodes(api->fleet)},
                    {"sandboxes", describe_sandboxes(api->fleet)}, {"alarm_rules", rules},
                    {"secrets", JSON_OBJECT({"total", json_count(api->fleet->secrets.count)},
                                            {"with_unrevoked_keys", json_count(unrevoked)},
                                            {"lease_seconds", json_seconds(api->lease_usec)},
                                            {"key_is_apart", json_boolean(api->vault->path[0] == '/')})}));
}

const Route posture_routes[] = {
    {"GET", "/v1/posture", MAY_READ_FLEET, show_posture, .is_bulk = true},
    {0},
};
