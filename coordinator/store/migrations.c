#include "coordinator/store/migrations.h"

#include "coordinator/store/database.h"
#include "lib/base/buffer.h"

#define TEXT " TEXT NOT NULL"
#define NUMBER " BIGINT NOT NULL"
#define ROW_KEY "<row key>" /* each driver has its own words for these two */
#define JOIN_WORDS "<join words>"
#define COST(name) name "_requests" NUMBER ", " name "_bytes" NUMBER ", " name "_money" NUMBER
#define ROUNDS "keys_round" NUMBER ", authority_round" NUMBER ", tokens_round" NUMBER ", coordinator_round" NUMBER
#define ZERO NUMBER " DEFAULT 0"
#define USAGE                                                                                                     \
    "sandbox_seconds" ZERO ", cpu_seconds" ZERO ", memory_mib_seconds" ZERO ", disk_mib_seconds" ZERO             \
    ", bytes_sent" ZERO ", bytes_received" ZERO ", brokered_requests" ZERO ", brokered_bytes" ZERO ", money" ZERO \
    ", estimates" ZERO
#define NO_LIMIT NUMBER " DEFAULT 4611686018427387904"
#define LIST(column) JOIN_WORDS "(" column ", ',')"

/* clang-format off */
const char *const migrations[] = {
    "CREATE TABLE fleet (fleet" TEXT " PRIMARY KEY, epoch" NUMBER ", " ROUNDS ","
    " audit_count" NUMBER ", audit_hash" TEXT ", audit_base" NUMBER ", audit_base_hash" TEXT ","
    " key_hash" TEXT ");"

    "CREATE TABLE keys (id" NUMBER " PRIMARY KEY,"
    " certificate" TEXT ", tls_key" TEXT ", succession" TEXT ", link_key" TEXT ");"

    "CREATE TABLE incidents (id" NUMBER " PRIMARY KEY, title" TEXT ", author" TEXT ", resolution" TEXT ", rule" TEXT ","
    " opened_usec" NUMBER ", closed_usec" NUMBER ", nodes" TEXT ", secrets" TEXT ","
    " drill_name" TEXT ", drill_node" TEXT ", drill_result" TEXT ", is_cleared" NUMBER ");"

    "CREATE TABLE rotations (id" NUMBER " PRIMARY KEY, incident" NUMBER ", round" NUMBER ", node" TEXT ","
    " revokes_first" NUMBER ", author" TEXT ", started_usec" NUMBER ", ended_usec" NUMBER ");"

    "CREATE TABLE rotation_parts (rotation" NUMBER ", number" NUMBER ", kind" TEXT ", done_usec" NUMBER ","
    " problem" TEXT ", secret" TEXT ", version" NUMBER ", key_id" TEXT ", is_minting" NUMBER ","
    " is_revoked_upstream" NUMBER ", PRIMARY KEY (rotation, number));"

    "CREATE TABLE audit (id" NUMBER " PRIMARY KEY, time_usec" NUMBER ", actor" TEXT ", action" TEXT ", subject" TEXT ","
    " detail" TEXT ", incident" NUMBER ", is_drill" NUMBER ", hash" TEXT ");"
    "CREATE INDEX audit_by_incident ON audit (incident, id) WHERE incident > 0;"

    "CREATE TABLE custody (id" TEXT " PRIMARY KEY, node" TEXT ", secret" TEXT ");"

    "CREATE TABLE tokens (id" TEXT " PRIMARY KEY, name" TEXT ", role" TEXT ", hash" TEXT " UNIQUE,"
    " created_usec" NUMBER ", expires_usec" NUMBER ", uses_left" NUMBER ", round" NUMBER ");"

    "CREATE TABLE nodes (name" TEXT " PRIMARY KEY, link_key" TEXT " UNIQUE, token_hash" TEXT ","
    " joined_usec" NUMBER ", cpus" NUMBER ", memory_mib" NUMBER ", accelerator" TEXT ", version" TEXT ","
    " host_kernel" TEXT ", host_kernel_version" TEXT ", vmm" TEXT ", vmm_digest" TEXT ", initramfs" TEXT ","
    " service" TEXT ", join_token" TEXT ", quarantined_usec" NUMBER ", " ROUNDS ");"

    "CREATE TABLE kernels (digest" TEXT " PRIMARY KEY, version" TEXT ", release" TEXT ", signer" TEXT ","
    " source_version" TEXT ", source_released_usec" NUMBER ", built_usec" NUMBER ", published_usec" NUMBER ","
    " overdue" NUMBER ", containment" TEXT ", contained_for" TEXT ");"

    "CREATE TABLE revocations (kernel" TEXT " PRIMARY KEY,"
    " signature" TEXT ", reason" TEXT ", author" TEXT ", revoked_usec" NUMBER ");"

    "CREATE TABLE images (name" TEXT " PRIMARY KEY, digest" TEXT ", size" NUMBER ", imported_usec" NUMBER ");"

    "CREATE TABLE channels (name" TEXT " PRIMARY KEY, kernel" TEXT ");"

    "CREATE TABLE profiles (id" TEXT " PRIMARY KEY, owner" TEXT ", channel" TEXT ", image" TEXT ","
    " image_digest" TEXT ", policy" TEXT ", secrets" TEXT ", cpus" NUMBER ", memory_mib" NUMBER ","
    " disk_mib" NUMBER ", " COST("budget") ", " COST("task_budget") ");"

    "CREATE TABLE sandboxes (number " ROW_KEY ", id" TEXT ", name" TEXT ", node" TEXT ", profile_id" TEXT ","
    " labels" TEXT ", workload" TEXT ", is_busy" NUMBER ", report_hash" NUMBER ","
    " " COST("spent") ", foreign_tokens" NUMBER ", created_usec" NUMBER ", expires_usec" NUMBER ","
    " goal" TEXT ", ordered_kernel" TEXT ", move" NUMBER ", drain_usec" NUMBER ", rollout" NUMBER ","
    " state" TEXT ", ended_move" NUMBER ", move_error" TEXT ", detail" TEXT ","
    " boot" TEXT ", kernel" TEXT ", vmm" TEXT ", initramfs" TEXT ", health" TEXT ","
    " needs_clearance" NUMBER ", is_withdrawn" NUMBER ", is_parked" NUMBER ", held_until_usec" NUMBER ","
    " possible_kernels" TEXT ", attempts" NUMBER ", health_before" TEXT ", has_slot" NUMBER ", is_blamed" NUMBER ","
    " vmm_digest" TEXT ", drain_ends_usec" NUMBER ", announced_boot" TEXT ","
    " last_kernel" TEXT ", kernel_before" TEXT ", slot_drain_usec" NUMBER ", incident" NUMBER ","
    " quarantined_usec" NUMBER ", resumes" NUMBER ", drill" NUMBER ", decoy_uses" NUMBER ", filter_kills" NUMBER ");"

    "CREATE TABLE policies (name" TEXT " PRIMARY KEY, text" TEXT ", digest" TEXT ", author" TEXT ","
    " applied_usec" NUMBER ");"

    "CREATE TABLE secrets (name" TEXT " PRIMARY KEY, id" TEXT ", version" NUMBER ", terms" TEXT ", ciphertext" TEXT ","
    " key_id" TEXT ", old_key_id" TEXT ", attachers" TEXT ", author" TEXT ", changed_usec" NUMBER ","
    " reached_50_usec" NUMBER ", reached_95_usec" NUMBER ", reached_100_usec" NUMBER ");"

    "CREATE TABLE holdings (secret_name" TEXT ", node_name" TEXT ", since_usec" NUMBER ","
    " PRIMARY KEY (secret_name, node_name));"

    "CREATE TABLE alarms (id" TEXT " PRIMARY KEY, kind" TEXT ", subject" TEXT ", sandbox" TEXT ", node" TEXT ","
    " detail" TEXT ", count" NUMBER ", first_usec" NUMBER ", last_usec" NUMBER ", is_drill" NUMBER ");"

    "CREATE TABLE traffic (id" TEXT " PRIMARY KEY, sandbox" TEXT ", owner" TEXT ", policy" TEXT ", host" TEXT ","
    " port" NUMBER ", outcome" TEXT ", rule" TEXT ", count" NUMBER ", bytes_sent" NUMBER ", bytes_received" NUMBER ","
    " first_usec" NUMBER ", last_usec" NUMBER ");"

    "CREATE TABLE events (id " ROW_KEY ","
    " time_usec" NUMBER ", kind" TEXT ", subject" TEXT ", owner" TEXT ", detail" TEXT ", deadline_usec" NUMBER ");"

    "CREATE TABLE bookmarks (webhook" TEXT " PRIMARY KEY, event" NUMBER ", dropped" NUMBER ");"

    "CREATE TABLE rollouts (id" NUMBER " PRIMARY KEY, blamed_owners" TEXT ", has_soaked" NUMBER ","
    " channel" TEXT ", from_kernel" TEXT ", to_kernel" TEXT ", author" TEXT ", is_for_vmm" NUMBER ","
    " keeps_kernels" NUMBER ", waves" TEXT ", max_unavailable" TEXT ", max_failures" TEXT ", windows" TEXT ","
    " max_per_node" NUMBER ", max_per_group" NUMBER ", group_label" TEXT ", soak_usec" NUMBER ","
    " drain_usec" NUMBER ", health_timeout_usec" NUMBER ", is_emergency" NUMBER ", rolls_back" NUMBER ","
    " state" TEXT ", is_paused" NUMBER ", condemns_kernel" NUMBER ", wave" NUMBER ", soak_until_usec" NUMBER ","
    " moved" NUMBER ", total" NUMBER ", tried" NUMBER ", failures" NUMBER ", left_behind" NUMBER ", detail" TEXT ","
    " last_failure" TEXT ", cause" TEXT ", move_usec" NUMBER ", started_usec" NUMBER ", ended_usec" NUMBER ","
    " reached_50_usec" NUMBER ", reached_95_usec" NUMBER ", reached_100_usec" NUMBER ");"

    "CREATE TABLE feeds (name" TEXT " PRIMARY KEY, kind" TEXT ", url" TEXT ", revision" TEXT ","
    " records" NUMBER ", kept" NUMBER ", defects" TEXT ", etag" TEXT ", last_modified" TEXT ","
    " as_of_usec" NUMBER ", synced_usec" NUMBER ", error" TEXT ");"

    "CREATE TABLE tracked_cves (id" TEXT " PRIMARY KEY, advisory" TEXT ", author" TEXT ", added_usec" NUMBER ");"

    "CREATE TABLE decisions (id" TEXT " PRIMARY KEY, cve" TEXT ", basis" TEXT ", verdict" TEXT ", priority" TEXT ","
    " reason" TEXT ", author" TEXT ", token" TEXT ", time_usec" NUMBER ");"

    "CREATE TABLE containments (cve" TEXT " PRIMARY KEY,"
    " policy" TEXT ", author" TEXT ", ordered_usec" NUMBER ");"

    "CREATE TABLE cohorts (id" NUMBER " PRIMARY KEY, channel" TEXT ", labels" TEXT ","
    " kernel" TEXT ", vmm" TEXT ", vmm_digest" TEXT ", initramfs" TEXT ", other_kernels" TEXT ");"

    "CREATE TABLE samples (time_usec" NUMBER ", cohort" NUMBER ", count" NUMBER ","
    " PRIMARY KEY (time_usec, cohort));"

    "CREATE TABLE files (path" TEXT " PRIMARY KEY, id" TEXT ", size" NUMBER ", modified_nsec" NUMBER ");"

    "CREATE TABLE file_parts (file" TEXT ", number" NUMBER ", data BYTEA NOT NULL, PRIMARY KEY (file, number));",

    "ALTER TABLE nodes ADD COLUMN restored_usec" NUMBER " DEFAULT 0;"
    "ALTER TABLE sandboxes ADD COLUMN spent_is_estimate" NUMBER " DEFAULT 0;"
    "ALTER TABLE nodes ADD COLUMN known_fields" NUMBER " DEFAULT 0;"
    "ALTER TABLE nodes ADD COLUMN known_goals" NUMBER " DEFAULT 0;"
    "ALTER TABLE channels ADD COLUMN newer_kernel" TEXT " DEFAULT '';"

    "ALTER TABLE rollouts ADD COLUMN owner_failures" TEXT " DEFAULT '';"
    "ALTER TABLE rollouts ADD COLUMN worst_owner" TEXT " DEFAULT '';"
    "ALTER TABLE rollouts ADD COLUMN worst_owner_failures" NUMBER " DEFAULT 0;"

    /* Version 1 kept less of each record, so every feed with a URL is fetched once more. */
    "UPDATE feeds SET etag = '', last_modified = '';"

    /* Version 1 did not store this. A rollout to a kernel that was published earlier is taken to have had it. */
    "ALTER TABLE rollouts ADD COLUMN may_reopen" NUMBER " DEFAULT 0;"
    "UPDATE rollouts SET may_reopen = 1 WHERE"
    " (SELECT published_usec FROM kernels WHERE digest = rollouts.to_kernel) <"
    " (SELECT published_usec FROM kernels WHERE digest = rollouts.from_kernel);"

    /* Version 1 knew that a key was revoked at its provider only from an incident's rotation. */
    "ALTER TABLE secrets ADD COLUMN unrevoked_versions" TEXT " DEFAULT '';"
    "UPDATE secrets SET unrevoked_versions = CAST(version - 1 AS TEXT) WHERE version > 1;"
    "UPDATE secrets SET unrevoked_versions = CAST(version AS TEXT) WHERE ciphertext = '';"
    "UPDATE secrets SET unrevoked_versions = '' WHERE unrevoked_versions IN"
    " (SELECT CAST(part.version AS TEXT) FROM rotation_parts AS part"
    " WHERE part.secret = secrets.name AND part.is_revoked_upstream = 1);"

    "CREATE TABLE tenants (id" TEXT " PRIMARY KEY, name" TEXT ", policies" TEXT ", secrets" TEXT ", images" TEXT ","
    " quota_sandboxes" NUMBER " DEFAULT 100, quota_cpus" NUMBER " DEFAULT 200,"
    " quota_memory_mib" NUMBER " DEFAULT 204800, quota_disk_mib" NUMBER " DEFAULT 512000,"
    " quota_images_mib" NUMBER " DEFAULT 20480, quota_commands" NUMBER " DEFAULT 128,"
    " quota_connections" NUMBER " DEFAULT 128, quota_requests_per_second" NUMBER " DEFAULT 200,"
    " budget_requests" NO_LIMIT ", budget_bytes" NO_LIMIT ", budget_money" NO_LIMIT ","
    " created_usec" NUMBER ", is_implicit" NUMBER ", spent_requests" ZERO ", spent_bytes" ZERO ", spent_money" ZERO ","
    " " USAGE ", day" ZERO ", metered_usec" ZERO ");"

    "CREATE TABLE daily_usage (day" NUMBER ", tenant" TEXT ", tenant_name" TEXT ", month" NUMBER ", " USAGE ","
    " PRIMARY KEY (day, tenant));"
    "CREATE INDEX daily_usage_by_tenant ON daily_usage (tenant, day);"

    "ALTER TABLE tokens ADD COLUMN tenant" TEXT " DEFAULT '';"
    "ALTER TABLE cohorts ADD COLUMN tenant" TEXT " DEFAULT '';"
    "ALTER TABLE profiles ADD COLUMN image_mib" ZERO ";"
    "ALTER TABLE sandboxes ADD COLUMN claim" ZERO ";"
    "ALTER TABLE sandboxes ADD COLUMN granted_requests" ZERO ";"
    "ALTER TABLE sandboxes ADD COLUMN granted_bytes" ZERO ";"
    "ALTER TABLE sandboxes ADD COLUMN granted_money" ZERO ";"

    /* Each runner's token becomes a tenant with the token's id, by which version 1 knew an owner. It is given the
     * policies and images that it uses, and a quota with room for twice what it has. */
    "UPDATE tokens SET tenant = id WHERE role = 'runner';"
    "INSERT INTO tenants (id, name, policies, secrets, images, created_usec, is_implicit)"
    " SELECT id, name, 'default', '', 'default', created_usec, 1 FROM tokens WHERE role = 'runner';"
    "UPDATE tenants SET policies = 'default,' || used.names FROM (SELECT owner, " LIST("policy") " AS names FROM"
    " (SELECT DISTINCT owner, policy FROM profiles WHERE policy NOT IN ('', 'default')) AS pairs GROUP BY owner) AS used"
    " WHERE used.owner = tenants.id;"
    "UPDATE tenants SET images = 'default,' || used.names FROM (SELECT owner, " LIST("image") " AS names FROM"
    " (SELECT DISTINCT owner, image FROM profiles WHERE image <> 'default') AS pairs GROUP BY owner) AS used"
    " WHERE used.owner = tenants.id;"
    "UPDATE tenants SET spent_requests = used.requests, spent_bytes = used.bytes, spent_money = used.money,"
    " quota_sandboxes = CASE WHEN used.count > 50 THEN 2 * used.count ELSE 100 END,"
    " quota_cpus = CASE WHEN used.cpus > 100 THEN 2 * used.cpus ELSE 200 END,"
    " quota_memory_mib = CASE WHEN used.memory > 102400 THEN 2 * used.memory ELSE 204800 END,"
    " quota_disk_mib = CASE WHEN used.disk > 256000 THEN 2 * used.disk ELSE 512000 END,"
    " quota_commands = CASE WHEN used.count > 64 THEN 2 * used.count ELSE 128 END,"
    " quota_connections = CASE WHEN used.count > 64 THEN 2 * used.count ELSE 128 END,"
    " quota_requests_per_second = CASE WHEN used.count > 100 THEN 2 * used.count ELSE 200 END"
    " FROM (SELECT owner, COUNT(*) AS count, SUM(cpus) AS cpus, SUM(memory_mib) AS memory, SUM(disk_mib) AS disk,"
    " SUM(spent_requests) AS requests, SUM(spent_bytes) AS bytes, SUM(spent_money) AS money"
    " FROM sandboxes JOIN profiles ON profiles.id = profile_id GROUP BY owner) AS used WHERE used.owner = tenants.id;"
    "UPDATE sandboxes SET name = tenants.name || '@' || sandboxes.name FROM profiles, tenants"
    " WHERE profiles.id = profile_id AND tenants.id = profiles.owner;"
    "UPDATE traffic SET sandbox = tenants.name || '@' || sandbox FROM tenants WHERE tenants.id = owner;"
    "UPDATE events SET subject = tenants.name || '@' || subject FROM tenants WHERE tenants.id = owner;"

    /* Swaps that carry processes, and images from registries. No earlier rollout carried any. */
    "ALTER TABLE profiles ADD COLUMN idle_usec" ZERO ";"
    "ALTER TABLE profiles ADD COLUMN is_cold" ZERO ";"
    "ALTER TABLE sandboxes ADD COLUMN ancestors" TEXT " DEFAULT '';"
    "ALTER TABLE sandboxes ADD COLUMN carries" ZERO ";"
    "ALTER TABLE sandboxes ADD COLUMN carry" TEXT " DEFAULT 'none';"
    "ALTER TABLE sandboxes ADD COLUMN carry_detail" TEXT " DEFAULT '';"
    "ALTER TABLE sandboxes ADD COLUMN oom_kills" ZERO ";"
    "ALTER TABLE sandboxes ADD COLUMN budgets_spent" ZERO ";"
    "ALTER TABLE rollouts ADD COLUMN carried" ZERO ";"
    "ALTER TABLE rollouts ADD COLUMN went_cold" ZERO ";"
    "ALTER TABLE rollouts ADD COLUMN lost_processes" ZERO ";"
    "ALTER TABLE rollouts ADD COLUMN is_cold" ZERO ";"
    "ALTER TABLE images ADD COLUMN origin" TEXT " DEFAULT '';"
    "ALTER TABLE images ADD COLUMN source_digest" TEXT " DEFAULT '';"
    "ALTER TABLE images ADD COLUMN settings" TEXT " DEFAULT '';"
    "UPDATE rollouts SET is_cold = 1, went_cold = moved;"
    "ALTER TABLE rollouts ADD COLUMN last_sandbox_number" ZERO ";"
    "UPDATE rollouts SET last_sandbox_number ="
    " (SELECT COALESCE(MAX(number), 0) FROM sandboxes WHERE created_usec < rollouts.started_usec) WHERE ended_usec = 0;"

    "ALTER TABLE sandboxes ADD COLUMN past_kernels" TEXT " DEFAULT '';"

    "ALTER TABLE sandboxes ADD COLUMN relocation" ZERO ";"
    "ALTER TABLE sandboxes ADD COLUMN transit" ZERO ";"
    "CREATE TABLE relocations (id" TEXT " PRIMARY KEY, sandbox" TEXT ", number" NUMBER ", source_name" TEXT ","
    " target_name" TEXT ", stage" TEXT ", cpus" NUMBER ", memory_mib" NUMBER ", disk_mib" NUMBER ", drain_usec" NUMBER ","
    " may_go_cold" NUMBER ", is_for_drain" NUMBER ", resumes" NUMBER ", cold_reason" TEXT ", error" TEXT ","
    " copied_bytes" NUMBER ", started_usec" NUMBER ", ended_usec" NUMBER ");"
    "CREATE TABLE previews (label" TEXT " PRIMARY KEY, origin" TEXT ", sandbox" TEXT ", port" NUMBER ", key_hash" TEXT ","
    " token_hash" TEXT ", created_usec" NUMBER ", expires_usec" NUMBER ");"
    "CREATE TABLE host_releases (id" TEXT " PRIMARY KEY, part" TEXT ", name" TEXT ", released_usec" NUMBER ","
    " seen_usec" NUMBER ", covered_usec" NUMBER ", has_replaced" NUMBER ");"

    "ALTER TABLE sandboxes ADD COLUMN metadata" TEXT " DEFAULT '';"
    "ALTER TABLE profiles ADD COLUMN expiry" TEXT " DEFAULT 'remove';"
    "ALTER TABLE profiles ADD COLUMN wake_usec" ZERO ";"
    "ALTER TABLE profiles ADD COLUMN network" TEXT " DEFAULT '';"
    "ALTER TABLE profiles ADD COLUMN ports" TEXT " DEFAULT 'closed';"
    "ALTER TABLE profiles ADD COLUMN port_host" TEXT " DEFAULT '';",

    NULL,
};
/* clang-format on */

static char *replace_all(const char *text, const char *old, const char *new) {
    Buffer result = BUFFER(SIZE_MAX / 2);

    for (const char *found; (found = strstr(text, old)); text = found + strlen(old)) {
        buffer_append(&result, text, (size_t)(found - text));
        buffer_append(&result, new, strlen(new));
    }
    buffer_append(&result, text, strlen(text));
    return buffer_text(&result);
}

static char *fit_to_driver(const char *step, const Driver *driver) {
    _cleanup_free_ char *with_keys = replace_all(step, ROW_KEY, driver->row_key_sql);

    return replace_all(with_keys, JOIN_WORDS, driver->join_words_sql);
}

typedef struct Step {
    const char *sql;
    int64_t new_version;
} Step;

static int apply_step(Database *database, void *userdata, Error *error) {
    const Step *step = userdata;
    _cleanup_free_ char *sql = fit_to_driver(step->sql, database->driver);
    int r;

    r = database_run(database, "CREATE TABLE IF NOT EXISTS migrations (version" NUMBER " PRIMARY KEY)", error);
    if (r < 0)
        return r;

    r = database_run(database, sql, error);
    if (r < 0)
        return r;

    return database_query(database, "INSERT INTO migrations (version) VALUES ($1)",
                          &(Value){.number = step->new_version}, 1, NULL, NULL, error);
}

int migrations_check(Database *database, const char *const *steps, Error *error) {
    int64_t version = 0, known = 0;
    int r;

    while (steps[known])
        known++;

    r = database_has_table(database, "migrations", error);
    if (r > 0)
        r = database_read_number(database, "SELECT COALESCE(MAX(version), 0) FROM migrations", NULL, &version, error);
    if (r < 0)
        return r;
    if (version < 0 || version > known)
        return error_set(error, -EPROTO,
                         "the database has version %" PRId64 " and this Refit knows up to %" PRId64 "; upgrade Refit",
                         version, known);
    return (int)version;
}

int migrations_apply(Database *database, const char *const *steps, Error *error) {
    int version, r;

    version = migrations_check(database, steps, error);
    if (version < 0)
        return version;

    r = database_make_durable(database, error);
    if (r < 0)
        return r;

    for (; steps[version]; version++) {
        r = database_transact(database, apply_step, &(Step){.sql = steps[version], .new_version = version + 1}, error);
        if (r < 0)
            return error_prefix(error, r, "cannot upgrade the database to version %d", version + 1);
    }
    return 0;
}
