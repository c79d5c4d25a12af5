#include "coordinator/access/load.h"
#include "coordinator/fleet/spend.h"
#include "node-agent/gateway/broker/claim.h"
#include "proto/message.h"
#include "tests/unit/coordinator/world.h"
#include "tests/unit/test.h"

#define BROKERS 4
#define BUDGET 1000

/* A broker, with a report and an answer that may each be on their way for any time. */
typedef struct Spender {
    Sandbox *sandbox;
    Budget budget;
    TenantClaim claim;
    SandboxReport *report;
    Claim *answer;
} Spender;

static void send_report(Spender *spender) {
    Spend spent = cost_to_message(&spender->budget.spent), asked = cost_to_message(&spender->claim.asked);
    Spend least = cost_to_message(&spender->claim.least);
    SandboxReport report = SANDBOX_REPORT__INIT;
    Claim claim = CLAIM__INIT;

    claim.id = spender->claim.id;
    claim.amount = &asked;
    claim.least = &least;
    report.spent = &spent;
    report.claim = &claim;
    message_free(TAKE_VALUE(spender->report, message_clone(&report)));
}

static void take_report(World *world, Spender *spender) {
    if (!spender->report)
        return;

    sandbox_take_spend(&world->fleet, spender->sandbox, spender->report);
    message_free(TAKE_VALUE(spender->answer, message_clone(spender->sandbox->spend->offer)));
}

static void try_request(Spender *spender, usec_t now) {
    const Cost worst = {.of[COST_MONEY] = 1 + (uint64_t)random() % 100};

    if (claim_check(&spender->claim, &spender->budget, &worst, now, &(CostKind){0}) <= AFFORDABLE_ONCE_SAVED)
        budget_reserve(&spender->budget, &worst);
}

static void settle_requests(Spender *spender) {
    const Cost reserved = spender->budget.reserved;

    budget_settle(&spender->budget, &reserved, &(Cost){.of[COST_MONEY] = reserved.of[COST_MONEY] / (1 + random() % 4)});
}

static void take_step(World *world, Spender *spender, usec_t now) {
    switch (random() % 6) {
    case 0:
        try_request(spender, now);
        break;
    case 1:
        settle_requests(spender);
        break;
    case 2:
        send_report(spender);
        break;
    case 3:
        take_report(world, spender);
        break;
    case 4:
        claim_take_offer(&spender->claim, spender->answer ? spender->answer : world->tenant->open_offer, now);
        break;
    default:
        if (random() % 8 == 0)
            claim_give_back(&spender->claim, &spender->budget, now);
    }
}

TEST(late_and_lost_messages_never_let_brokers_overshoot_a_tenants_budget) {
    for (unsigned seed = 1; seed <= 50; seed++) {
        _cleanup_(world_freep) World *world = world_new();
        Spender spenders[BROKERS] = {0};
        Cost budget = NO_BUDGET;
        uint64_t total = 0;

        srandom(seed);
        budget.of[COST_MONEY] = BUDGET;
        tenant_set_budget(&world->fleet, world->tenant, &budget);
        world_add_node(world, "node", 8, 4096);
        ARRAY_FOREACH(spender, spenders, BROKERS) {
            assert_ok(world_create_sandbox(world, NULL, 128, &spender->sandbox));
            claim_take_offer(&spender->claim, world->tenant->open_offer, 0);
        }

        for (usec_t now = 0; now < 5 * USEC_PER_MINUTE; now += 10 * USEC_PER_MSEC) {
            take_step(world, &spenders[random() % BROKERS], now);
            total = 0;
            ARRAY_FOREACH(spender, spenders, BROKERS)
                total += spender->budget.spent.of[COST_MONEY] + spender->budget.reserved.of[COST_MONEY];
            assert_in_range(total, 0, BUDGET);
        }

        assert_in_range(total, BUDGET / 100 * 95, BUDGET);
        ARRAY_FOREACH(spender, spenders, BROKERS) {
            message_free(spender->report);
            message_free(spender->answer);
        }
    }
}

static size_t take_all(World *world, const Caller *caller) {
    size_t count = 0;

    while (load_take(&world->fleet, caller, LOAD_COMMANDS, 1, &(Slice){0}, &failure) >= 0)
        count++;
    return count;
}

TEST(greedy_tenants_leave_commands_for_a_newcomer_and_all_tenants_for_an_operator) {
    _cleanup_(world_freep) World *world = world_new();
    size_t count = take_all(world, &world->owner), tenants = 0;
    Tenant *tenant;

    assert_in_range(count, TASKS_IN_ALL_MAX / 2, TASKS_IN_ALL_MAX / 4 * 3);
    for (; count > 0; tenants++) {
        Caller runner = world_add_tenant(world, id_random().hex, &tenant);

        count = take_all(world, &runner);
    }

    assert_in_range(tenants, 5, 20);
    assert_in_range(take_all(world, &world->admin), TASKS_IN_ALL_MAX / 16, TASKS_IN_ALL_MAX / 8);
}
