#include "coordinator/fleet/spend.h"

#include "coordinator/fleet/usage.h"
#include "proto/message.h"

/* A grant has this part of what is left on top, so that most requests need not wait for one. */
#define SLACK_DIVISOR 64

static Cost find_excess(const Cost *amount, const Cost *base) {
    Cost excess;

    COST_FOREACH(kind)
        excess.of[kind] = amount->of[kind] - MIN(amount->of[kind], base->of[kind]);
    return excess;
}

/* `step` is 1 or -1. */
static void count_claim(const Sandbox *sandbox, uint64_t step) {
    Tenant *tenant = sandbox_tenant(sandbox);
    Cost unspent;

    if (!tenant || !sandbox->spend)
        return;

    unspent = find_excess(&sandbox->spend->granted, &sandbox->spend->total);
    COST_FOREACH(kind)
        tenant->claimed.of[kind] += step * unspent.of[kind];
}

static Claim *make_offer(const Tenant *tenant, const SandboxSpend *spend) {
    Cost most = find_excess(&tenant->budget, &tenant->spent);
    Spend granted = cost_to_message(&spend->granted), most_message;
    Claim offer = CLAIM__INIT;

    COST_FOREACH(kind)
        most.of[kind] =
            tenant->budget.of[kind] == COST_MAX ? COST_MAX : MIN(most.of[kind] + spend->total.of[kind], COST_MAX - 1);

    most_message = cost_to_message(&most);
    offer.id = spend->claim;
    offer.amount = &granted;
    offer.most = &most_message;
    return message_clone(&offer);
}

/* It says only which limits there are, and so stays the same while the budget does. */
static void renew_open_offer(Tenant *tenant) {
    const Tenant unspent = {.budget = tenant->budget};

    message_free(TAKE_PTR(tenant->open_offer));
    if (!cost_equal(&tenant->budget, &NO_BUDGET))
        tenant->open_offer = make_offer(&unspent, &(SandboxSpend){0});
}

void spend_start(Fleet *fleet) {
    MAP_FOREACH(Tenant, tenant, &fleet->tenants) {
        renew_open_offer(tenant);
        MAP_FOREACH(const Sandbox, sandbox, &tenant->sandboxes)
            count_claim(sandbox, 1);
    }
}

/* The tenant's `claimed` is that of the others. It is all or nothing, or two claims could each hold half for ever. */
static void answer_claim(const Tenant *tenant, SandboxSpend *spend, const Claim *claim) {
    const Cost asked = cost_from_message(claim->amount), least = cost_from_message(claim->least);
    const Cost more = find_excess(&asked, &spend->total);
    const Cost left = find_excess(&tenant->budget, &tenant->spent), spare = find_excess(&left, &tenant->claimed);
    bool fits = true, is_raise = false;

    COST_FOREACH(kind)
        if (tenant->budget.of[kind] != COST_MAX) {
            fits &= more.of[kind] <= spare.of[kind];
            is_raise |= asked.of[kind] > least.of[kind];
        }

    COST_FOREACH(kind)
        if (tenant->budget.of[kind] == COST_MAX)
            spend->granted.of[kind] = 0;
        else if (fits && is_raise)
            spend->granted.of[kind] = asked.of[kind] + (spare.of[kind] - more.of[kind]) / SLACK_DIVISOR;
        else
            spend->granted.of[kind] = MIN(spend->granted.of[kind], least.of[kind]);

    spend->claim = claim->id;
    message_free(TAKE_VALUE(spend->offer, tenant->open_offer ? make_offer(tenant, spend) : NULL));
}

void sandbox_take_spend(Fleet *fleet, Sandbox *sandbox, const SandboxReport *report) {
    const Cost total = cost_from_message(report->spent);
    Tenant *tenant = sandbox_tenant(sandbox);
    SandboxSpend *spend;
    Cost more;

    if (!sandbox->spend && !report->claim && cost_equal(&total, &(Cost){0}))
        return;

    count_claim(sandbox, -1);
    if (!sandbox->spend)
        sandbox->spend = new0(SandboxSpend);

    /* A broker that crashed may count from a little further back, and that part must not be charged twice. */
    spend = sandbox->spend;
    more = find_excess(&total, &spend->total);
    COST_FOREACH(kind)
        spend->total.of[kind] += more.of[kind];
    spend->is_estimate |= report->spent && report->spent->is_estimate;
    usage_add_spend(fleet, tenant, &more, spend->is_estimate);

    if (tenant && report->claim && report->claim->id != spend->claim)
        answer_claim(tenant, spend, report->claim);
    count_claim(sandbox, 1);
}

void sandbox_close_spend(Fleet *fleet, Sandbox *sandbox) {
    Cost unspent;

    if (!sandbox->spend)
        return;

    count_claim(sandbox, -1);
    unspent = find_excess(&sandbox->spend->granted, &sandbox->spend->total);
    sandbox->spend->granted = (Cost){0};
    usage_add_spend(fleet, sandbox_tenant(sandbox), &unspent, true);
}

void tenant_set_budget(Fleet *fleet, Tenant *tenant, const Cost *budget) {
    if (cost_equal(&tenant->budget, budget))
        return;

    tenant->budget = *budget;
    renew_open_offer(tenant);
    MAP_FOREACH(Sandbox, sandbox, &tenant->sandboxes) {
        if (sandbox->spend)
            message_free(TAKE_PTR(sandbox->spend->offer));
        fleet_touch(fleet, RECORD_SANDBOX, sandbox);
    }
}

Claim *sandbox_budget_offer(const Sandbox *sandbox) {
    const Tenant *tenant = sandbox_tenant(sandbox);

    if (!tenant || !sandbox->settings.profile->allowance)
        return NULL;
    return sandbox->spend && sandbox->spend->offer ? sandbox->spend->offer : tenant->open_offer;
}
