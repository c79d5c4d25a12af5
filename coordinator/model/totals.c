#include "coordinator/model/totals.h"

#include "lib/base/shared-text.h"
#include "lib/base/text.h"
#include "lib/client/full-name.h"

static void count_in_totals(Fleet *fleet, const Sandbox *sandbox, uint64_t step) {
    const MachineSettings *machine = &sandbox->settings.profile->machine;
    uint64_t running = step * sandbox->counts_as_running, room = step * sandbox->counts_as_taking_room;
    Tenant *tenant = sandbox_tenant(sandbox);
    Node *node = sandbox->placement.node;

    fleet->running += running;
    node->running += running;
    node->changing += step * sandbox->counts_as_changing;
    node->by_kernel[sandbox->counted_kernel].sandboxes += step;
    fleet->not_answering += step * sandbox->counts_as_not_answering;
    fleet->in_state[sandbox->counted_state] += step;
    node->cpus_used += room * machine->cpus;
    node->memory_mib_used += room * machine->memory_mib;
    node->disk_mib_used += step * machine->disk_mib;
    if (!tenant)
        return;

    tenant->used.of[QUOTA_SANDBOXES] += step;
    tenant->used.of[QUOTA_CPUS] += room * machine->cpus;
    tenant->used.of[QUOTA_MEMORY_MIB] += room * machine->memory_mib;
    tenant->used.of[QUOTA_DISK_MIB] += step * machine->disk_mib;
    tenant->rates.sandboxes += running;
    tenant->rates.cpus += running * machine->cpus;
    tenant->rates.memory_mib += running * machine->memory_mib;
    tenant->rates.disk_mib += step * machine->disk_mib;
}

static uint16_t find_kernel_count(Node *node, const char *kernel) {
    KernelCount *unused = NULL;

    ARRAY_FOREACH(count, node->by_kernel, node->by_kernel_count) {
        if (streq(count->kernel, kernel))
            return (uint16_t)(count - node->by_kernel);
        unused = count->sandboxes == 0 ? count : unused;
    }

    if (!unused)
        *(unused = ARRAY_APPEND(node->by_kernel, node->by_kernel_count)) = (KernelCount){0};
    shared_text_replace(&unused->kernel, kernel);
    return (uint16_t)(unused - node->by_kernel);
}

void totals_add_sandbox(Fleet *fleet, Sandbox *sandbox) {
    Node *node = sandbox->placement.node;
    usec_t expiry = sandbox_next_expiry(sandbox);
    SandboxReport__State state = sandbox_state(sandbox);

    node->next_expiry_usec = MIN(node->next_expiry_usec, expiry);
    fleet->next_expiry_usec = MIN(fleet->next_expiry_usec, expiry);

    sandbox->counts_as_running = !isempty(sandbox->reported.kernel);
    sandbox->counts_as_not_answering = sandbox->reported.health == HEALTH__NOT_ANSWERING;
    sandbox->counted_state = (uint8_t)state;
    sandbox->counted_kernel =
        find_kernel_count(node, state == SANDBOX_REPORT__STATE__FROZEN ? "" : sandbox->reported.kernel);
    sandbox->counts_as_changing = sandbox_move_is_pending(sandbox) || state == SANDBOX_REPORT__STATE__STOPPING;
    sandbox->memo = (SurveyMemo){0};
    sandbox->counts_as_taking_room = sandbox_takes_room(sandbox);
    count_in_totals(fleet, sandbox, 1);
}

void totals_remove_sandbox(Fleet *fleet, const Sandbox *sandbox) {
    count_in_totals(fleet, sandbox, -1);
}

static void count_in_nodes(const Relocation *relocation, uint64_t step) {
    RelocationStage stage = relocation->counted_stage;
    uint64_t room = step * (stage < RELOCATION_LANDING);
    uint64_t under_way = step * relocation->counts_as_under_way;

    relocation->target->cpus_used += room * relocation->cpus;
    relocation->target->memory_mib_used += room * relocation->memory_mib;
    relocation->target->disk_mib_used += room * relocation->disk_mib;
    relocation->target->relocations += under_way;
    relocation->source->relocations += under_way;
    relocation->source->departures += step * relocation->counts_as_departure;
}

void totals_add_relocation(Relocation *relocation) {
    relocation->counted_stage = relocation->stage;
    relocation->counts_as_departure =
        relocation->stage < RELOCATION_ENDED && isempty(relocation->error) && !relocation->is_stalled;
    relocation->counts_as_under_way =
        relocation->stage > RELOCATION_WAITING && relocation->stage < RELOCATION_CLEARING && !relocation->is_stalled;
    count_in_nodes(relocation, 1);
}

void totals_remove_relocation(const Relocation *relocation) {
    count_in_nodes(relocation, -1);
}

void totals_count_traffic(Fleet *fleet, const TrafficEntry *entry, int step) {
    _cleanup_free_ char *id = xstrndup(entry->id, strcspn(entry->id, " "));
    TrafficShare *share = map_get(&fleet->traffic_shares, entry->owner);
    Sandbox *sandbox = map_get(&fleet->sandboxes, id);

    if (sandbox)
        sandbox->traffic_count += (uint32_t)step;

    if (!share) {
        share = xcalloc(1, sizeof(TrafficShare) + strlen(entry->owner) + 1);
        map_put(&fleet->traffic_shares, memcpy(share->owner, entry->owner, strlen(entry->owner) + 1), share);
    }

    if (step > 0)
        map_put(&share->lines, entry->id, entry);
    else
        map_remove(&share->lines, entry->id);

    if (share->lines.count == 0) {
        map_done(&share->lines);
        free(map_remove(&fleet->traffic_shares, entry->owner));
    }
}

void totals_count_belonging(const Fleet *fleet, RecordKind kind, const void *record, uint64_t step) {
    const Image *image = kind == RECORD_IMAGE ? record : NULL;
    _cleanup_free_ char *name = image ? full_name_tenant(image->name) : NULL;
    Tenant *tenant = NULL;

    if (image)
        tenant = map_get(&fleet->tenants_by_name, name);
    else if (kind == RECORD_TOKEN)
        tenant = map_get(&fleet->tenants, ((const Token *)record)->tenant);

    if (tenant && image) {
        tenant->image_count += step;
        tenant->used.of[QUOTA_IMAGES_MIB] += step * howmany(image->size, MIB);
    } else if (tenant)
        tenant->token_count += step;
}
