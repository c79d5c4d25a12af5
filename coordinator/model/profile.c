#include "coordinator/model/profile.h"

#include "coordinator/model/columns.h"
#include "coordinator/model/secret.h"
#include "lib/base/text.h"
#include "lib/policy/narrowing.h"
#include "proto/message.h"

#define PROFILE_ID_LENGTH 32
#define SETTING_COLUMN(name, ...) NUMBER_AS(#name, Profile, machine.name),

const char *const expiry_names[] = {"remove", "pause", "stop", "remove-if-running", NULL};
const char *const port_access_names[] = {"closed", "private", "public", NULL};

static void free_unstored(void *record) {
    const Profile *profile = record;

    message_free(profile->allowance);
    record_type_free(&policy_record, profile->narrowed_policy);
}

static const Attribute profile_attributes[] = {
    TEXT(Profile, id),
    TEXT(Profile, owner),
    TEXT(Profile, channel),
    TEXT(Profile, image),
    TEXT(Profile, image_digest),
    NUMBER(Profile, image_mib),
    TEXT(Profile, policy),
    TEXT(Profile, secrets),
    MACHINE_SETTINGS(SETTING_COLUMN) /* each ends with a comma */
    COST(Profile, budget),
    COST(Profile, task_budget),
    NUMBER(Profile, idle_usec),
    FLAG(Profile, is_cold),
    ENUM(Profile, expiry, expiry_names),
    NUMBER(Profile, wake_usec),
    TEXT(Profile, network),
    ENUM(Profile, ports, port_access_names),
    TEXT(Profile, port_host),
    {0},
};

const RecordType profile_record = {
    .table = "profiles",
    .size = sizeof(Profile),
    .key_count = 1,
    .attributes = profile_attributes,
    .free_unstored = free_unstored,
};

Digest profile_make_id(const Profile *profile) {
    _cleanup_strings_ Vector values = {0};
    _cleanup_free_ char *contents = NULL;
    Digest id;

    for (const Attribute *attribute = profile_attributes + 1; attribute->name; attribute++)
        vector_push(&values, attribute_is_number(attribute)
                                 ? xasprintf("%" PRIu64, attribute_number(attribute, profile))
                                 : xstrdup(text_or(attribute_text(attribute, profile), "")));

    contents = strings_join(&values, "\n");
    id = digest_of(contents, strlen(contents));
    id.hex[PROFILE_ID_LENGTH] = '\0';
    return id;
}

static Allowance *make_allowance(const Map *secrets, const Profile *profile) {
    _cleanup_strings_ Vector names = list_split(profile->secrets);
    Spend budget = cost_to_message(&profile->budget), task_budget = cost_to_message(&profile->task_budget);
    Grant grants[SANDBOX_SECRETS_MAX], *list[SANDBOX_SECRETS_MAX];
    Allowance allowance = ALLOWANCE__INIT;

    for (size_t i = 0; i < MIN(names.count, SANDBOX_SECRETS_MAX); i++) {
        const Secret *secret = map_get(secrets, names.items[i]);

        grant__init(&grants[i]);
        list[allowance.n_grants++] = &grants[i];
        grants[i].secret = secret->name;
        grants[i].variable = secret->parsed.variable;
        grants[i].hosts = (char **)secret->parsed.hosts.items;
        grants[i].n_hosts = secret->parsed.hosts.count;
        grants[i].lasts = secret->parsed.token_usec == 0;
        grants[i].token_usec = grants[i].lasts ? TOKEN_USEC_MAX : secret->parsed.token_usec;
        grants[i].revoked = isempty(secret->ciphertext);
    }

    allowance.grants = list;
    allowance.budget = &budget;
    allowance.task_budget = &task_budget;
    return names.count > 0 ? message_clone(&allowance) : NULL;
}

/* With no policy there is no access, and so nothing to narrow. */
static const StoredPolicy *narrow_policy(Profile *profile, const StoredPolicy *whole) {
    if (!whole || isempty(profile->network)) {
        record_type_free(&policy_record, TAKE_PTR(profile->narrowed_policy));
        return whole;
    }

    if (!profile->narrowed_policy)
        profile->narrowed_policy = record_type_new(&policy_record);
    policy_set_text(profile->narrowed_policy, narrowing_apply(profile->network, whole->text));
    return profile->narrowed_policy;
}

void profile_derive(Profile *profile, const Map *policies, const Map *secrets) {
    const StoredPolicy *policy = narrow_policy(profile, map_get(policies, profile->policy));
    _cleanup_message_ Allowance *before = TAKE_VALUE(profile->allowance, make_allowance(secrets, profile));
    const char *digest = policy ? policy->digest : "";

    profile->has_changed = !streq(profile->policy_digest.hex, digest) || !message_equal(before, profile->allowance);
    STRING_COPY(profile->policy_digest.hex, digest);
}
