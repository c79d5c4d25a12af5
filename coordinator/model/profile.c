#include "coordinator/model/profile.h"

#include "coordinator/model/columns.h"
#include "coordinator/model/policy.h"
#include "coordinator/model/secret.h"
#include "lib/base/text.h"
#include "proto/message.h"

#define PROFILE_ID_LENGTH 32
#define SETTING_COLUMN(name, ...) NUMBER_AS(#name, Profile, machine.name),

static void free_unstored(void *record) {
    message_free(((Profile *)record)->allowance);
}

static const Attribute profile_attributes[] = {
    TEXT(Profile, id),
    TEXT(Profile, owner),
    TEXT(Profile, channel),
    TEXT(Profile, image),
    TEXT(Profile, image_digest),
    TEXT(Profile, policy),
    TEXT(Profile, secrets),
    MACHINE_SETTINGS(SETTING_COLUMN) /* each ends with a comma */
    COST(Profile, budget),
    COST(Profile, task_budget),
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
                                 : xstrdup(attribute_text(attribute, profile)));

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
        grants[i].token_usec = secret->parsed.token_usec;
        grants[i].revoked = isempty(secret->ciphertext);
    }

    allowance.grants = list;
    allowance.budget = &budget;
    allowance.task_budget = &task_budget;
    return names.count > 0 ? message_clone(&allowance) : NULL;
}

void profile_derive(Profile *profile, const Map *policies, const Map *secrets) {
    const StoredPolicy *policy = map_get(policies, profile->policy);
    _cleanup_message_ Allowance *before = TAKE_VALUE(profile->allowance, make_allowance(secrets, profile));
    const char *digest = policy ? policy->digest : "";

    profile->has_changed = !streq(profile->policy_digest.hex, digest) || !message_equal(before, profile->allowance);
    STRING_COPY(profile->policy_digest.hex, digest);
}
