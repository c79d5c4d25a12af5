#include "coordinator/fleet/traces.h"

#include "coordinator/access/tenants.h"
#include "coordinator/fleet/policies.h"
#include "coordinator/fleet/sandboxes.h"
#include "lib/base/text.h"
#include "lib/client/full-name.h"

bool mention_matches(const char *mention, const char *full_name) {
    return streq(mention, full_name) || streq(mention, full_name_last_part(full_name));
}

static bool is_known_sandbox(const Fleet *fleet, const Caller *caller, const char *name) {
    if (sandbox_find(fleet, caller, name, &(Sandbox *){NULL}, NULL) != -ENOENT)
        return true;

    MAP_FOREACH(const TrafficEntry, entry, &fleet->traffic)
        if (mention_matches(name, entry->sandbox) && caller_sees(caller, entry->owner))
            return true;
    MAP_FOREACH(const Alarm, alarm, &fleet->alarms)
        if (mention_matches(name, alarm->sandbox))
            return caller_check(caller, MAY_READ_FLEET, NULL) >= 0;
    return false;
}

static bool is_known_policy(const Fleet *fleet, const Caller *caller, const char *name) {
    MAP_FOREACH(const TrafficEntry, entry, &fleet->traffic)
        if (streq(entry->policy, name) && caller_sees(caller, entry->owner))
            return true;
    return policy_is_visible(fleet, caller, name);
}

static bool is_known_channel(const Fleet *fleet, const char *name) {
    VECTOR_FOREACH(const Rollout, rollout, &fleet->rollouts)
        if (streq(rollout->channel, name))
            return true;
    return map_get(&fleet->channels, name);
}

int fleet_check_mentions(const Fleet *fleet, const Caller *caller, const Mentions *mentions, Error *error) {
    if (mentions->sandbox && !is_known_sandbox(fleet, caller, mentions->sandbox))
        return error_set(error, -ENOENT, "there is no sandbox %.80s; see `refit sandbox list`", mentions->sandbox);
    if (mentions->tenant && tenant_find(fleet, caller, mentions->tenant, &(Tenant *){NULL}, error) < 0)
        return -ENOENT;
    if (mentions->node && !map_get(&fleet->nodes, mentions->node))
        return error_set(error, -ENOENT, "there is no node %.80s", mentions->node);
    if (mentions->policy && !is_known_policy(fleet, caller, mentions->policy))
        return error_set(error, -ENOENT, "there is no policy %.80s; see `refit policy list`", mentions->policy);
    if (mentions->channel && !is_known_channel(fleet, mentions->channel))
        return error_set(error, -ENOENT, "there is no channel %.80s; see `refit channel list`", mentions->channel);
    return 0;
}
