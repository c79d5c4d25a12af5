#include "node-agent/gateway/broker/account.h"

#include "lib/base/text.h"
#include "proto/message.h"

static size_t gathered_in_all;

static void wake(Account *account) {
    VECTOR_FOREACH(Handler, waiter, &account->waiters)
        poller_ask_turn(waiter, 0);
    vector_done(&account->waiters);
}

void account_add_waiter(Account *account, Handler *waiter) {
    vector_remove(&account->waiters, waiter);
    vector_push(&account->waiters, waiter);
}

static void take_file(Account *account, const ToBroker *message) {
    const AccountFile *file = message->account;
    Map old = TAKE_STRUCT(account->task_budgets);

    message_free(account->allowance);
    account->allowance = message_clone(file->allowance);
    message_free(TAKE_VALUE(account->heritage, message_clone(file->heritage)));
    account->relocation = message->relocation;
    account->budget.limit = cost_from_message(file->allowance ? file->allowance->budget : NULL);
    memcpy(&account->token_key, message->token_key.data, sizeof(TokenKey));
    claim_take_offer(&account->claim, file->tenant_budget, poller_now());

    ARRAY_FOREACH(item, file->tasks, file->n_tasks) {
        const TaskEntry *task = *item;
        TaskBudget *task_budget;

        if (task->has_ended)
            continue;

        task_budget = streq(account->boot.hex, file->boot) ? map_remove(&old, task->id) : NULL;
        if (!task_budget)
            task_budget = new0(TaskBudget);

        STRING_COPY(task_budget->task.hex, task->id);
        task_budget->deadline_usec = task->deadline_usec > 0 ? task->deadline_usec : UINT64_MAX;
        task_budget->budget.limit = cost_from_message(file->allowance ? file->allowance->task_budget : NULL);
        map_put(&account->task_budgets, task_budget->task.hex, task_budget);
    }

    map_free_values(&old);
    STRING_COPY(account->boot.hex, file->boot);
    STRING_COPY(account->ancestors, file->ancestors);
    account->is_held &= TAKE_VALUE(account->hold, message->hold) == message->hold;
    wake(account);
}

static void resume(Budget *budget, const Spend *ceiling) {
    Cost limit = budget->limit, cost = cost_from_message(ceiling);

    *budget = budget_resume(&cost);
    budget->limit = limit;
}

Account *account_new(const ToBroker *message) {
    const Ledger *ledger = message->ledger;
    Account *account = new0(Account);
    Cost spent;

    STRING_COPY(account->id.hex, message->sandbox);
    take_file(account, message);
    account->is_dirty = !ledger || !streq(ledger->boot, account->boot.hex) || ledger->relocation != account->relocation;
    if (!ledger)
        return account;

    resume(&account->budget, ledger->ceiling);
    account->claim.is_holding = ledger->claim;
    account->is_dirty |= claim_give_back(&account->claim, &account->budget, poller_now());

    ARRAY_FOREACH(task, ledger->tasks, ledger->n_tasks) {
        TaskBudget *task_budget = map_get(&account->task_budgets, (*task)->task);

        if (task_budget && streq(ledger->boot, account->boot.hex))
            resume(&task_budget->budget, (*task)->ceiling);
    }

    account->foreign_tokens = ledger->foreign_tokens;
    account->decoy_uses = ledger->decoy_uses;
    account->budgets_spent = ledger->budgets_spent;
    STRING_COPY(account->foreign_owner.hex, ledger->foreign_owner);

    /* After a crash, what was only set aside counts as spent. */
    spent = cost_from_message(ledger->spent);
    account->is_dirty |= !cost_equal(&spent, &account->budget.spent);
    account->has_estimates =
        (ledger->spent && ledger->spent->is_estimate) || spent.of[COST_MONEY] != account->budget.spent.of[COST_MONEY];
    return account;
}

void account_free(Account *account) {
    map_free_values(&account->task_budgets);
    vector_done(&account->waiters);
    transfers_done(&account->transfers);
    message_free(account->allowance);
    message_free(account->heritage);
    poller_free_later(account);
}

const Grant *account_next_grant(const Account *account, const char *origin, size_t *index) {
    while (account->allowance && *index < account->allowance->n_grants) {
        const Grant *grant = account->allowance->grants[(*index)++];

        ARRAY_FOREACH(host, grant->hosts, grant->n_hosts)
            if (streq(*host, origin))
                return grant;
    }
    return NULL;
}

TaskBudget *account_find_task_budget(const Account *account, const char *task) {
    TaskBudget *task_budget = map_get(&account->task_budgets, task);

    return task_budget && poller_now() < task_budget->deadline_usec ? task_budget : NULL;
}

bool account_limits_money(const Account *account) {
    return MIN(account->budget.limit.of[COST_MONEY], account->claim.usable.of[COST_MONEY]) != COST_MAX ||
           cost_from_message(account->allowance->task_budget).of[COST_MONEY] != COST_MAX;
}

static void save(Account *account) {
    TaskSpend tasks[TOKEN_HOLDERS_MAX], *list[TOKEN_HOLDERS_MAX];
    Spend ceilings[TOKEN_HOLDERS_MAX], spent = cost_to_message(&account->budget.spent), ceiling;
    FromBroker message = FROM_BROKER__INIT;
    Spend asked = cost_to_message(&account->claim.asked), least = cost_to_message(&account->claim.least);
    Ledger ledger = LEDGER__INIT;
    Claim claim = CLAIM__INIT;
    Cost cost;

    account->is_dirty = true;
    if (account->is_saving)
        return;

    MAP_FOREACH(TaskBudget, task_budget, &account->task_budgets) {
        size_t i = ledger.n_tasks++;

        assert(i < TOKEN_HOLDERS_MAX);
        cost = budget_start_saving(&task_budget->budget);
        ceilings[i] = cost_to_message(&cost);
        task_spend__init(list[i] = &tasks[i]);
        tasks[i].task = task_budget->task.hex;
        tasks[i].ceiling = &ceilings[i];
    }

    cost = budget_start_saving(&account->budget);
    ceiling = cost_to_message(&cost);
    spent.is_estimate = account->has_estimates;
    claim.id = account->claim.id;
    claim.amount = &asked;
    claim.least = &least;
    ledger.claim = claim.id != 0 ? &claim : NULL;
    ledger.sandbox = account->id.hex;
    ledger.spent = &spent;
    ledger.ceiling = &ceiling;
    ledger.boot = account->boot.hex;
    ledger.relocation = account->relocation;
    ledger.tasks = list;
    ledger.decoy_uses = account->decoy_uses;
    ledger.budgets_spent = account->budgets_spent;
    ledger.foreign_tokens = account->foreign_tokens;
    ledger.foreign_owner = account->foreign_owner.hex;
    message.ledger = &ledger;

    account->is_saving = gateway_send(GATEWAY_CONTROL_FD, &message, NULL) >= 0;
    account->is_dirty = !account->is_saving;
}

static bool lower_ceiling(Budget *budget) {
    Cost wanted = TAKE_STRUCT(budget->wanted);

    return !cost_equal(&wanted, &budget->wanted);
}

/* It lowers its saved ceilings to what it has spent, so that the next broker does not charge it for the rest. */
static void give_back_unspent(Account *account) {
    account->is_dirty |= claim_give_back(&account->claim, &account->budget, poller_now());
    account->is_dirty |= lower_ceiling(&account->budget);
    MAP_FOREACH(TaskBudget, task_budget, &account->task_budgets)
        account->is_dirty |= lower_ceiling(&task_budget->budget);
}

/* When a VM has ended, its ledger is final at once. The agent waits for that before it reports a removal, or hands the
 * sandbox to another node. */
void account_update(Account *account, const ToBroker *message) {
    bool is_final = !streq(account->boot.hex, message->account->boot) || message->relocation > account->relocation;

    take_file(account, message);
    if (is_final) {
        give_back_unspent(account);
        save(account);
    }
}

int account_check_gathering(const Account *account, size_t size, Error *error) {
    if (account->gathered_bytes + size > GATHERED_PER_SANDBOX_MAX)
        return error_set(error, -EBUSY, "the requests being metered for this sandbox are at the limit of %s",
                         FORMAT_SIZE(GATHERED_PER_SANDBOX_MAX));
    if (gathered_in_all + size > GATHERED_IN_ALL_MAX)
        return error_set(error, -EBUSY, "the requests being metered on this node are at the limit of %s",
                         FORMAT_SIZE(GATHERED_IN_ALL_MAX));
    return 0;
}

void account_note_gathered(Account *account, ssize_t change) {
    account->gathered_bytes += (size_t)change;
    gathered_in_all += (size_t)change;
}

void account_note_saved(Account *account, bool has_worked) {
    if (!TAKE_VALUE(account->is_saving, false))
        return;

    account->cannot_save = !has_worked;
    account->is_dirty |= !has_worked;
    if (has_worked) {
        budget_finish_saving(&account->budget);
        MAP_FOREACH(TaskBudget, task_budget, &account->task_budgets)
            budget_finish_saving(&task_budget->budget);
    }
    if (has_worked && account->is_dirty &&
        (account->claim_waited_usec > 0 || isempty(account->boot.hex) || account->relocation != 0))
        save(account);
    wake(account);
}

void account_tick(Account *account) {
    if (account->claim_waited_usec > 0)
        wake(account);

    /* A request that waits for a slow disk still needs what was claimed for it. */
    if (!TAKE_VALUE(account->was_active, false) && account->waiters.count == 0) {
        account->claim_waited_usec = 0;
        give_back_unspent(account);
    }

    if (account->is_dirty)
        save(account);
    transfers_tick(&account->transfers);
}

void account_note_decoy(Account *account) {
    account->is_dirty = true;
    if (account->decoy_uses++ == 0)
        save(account);
}

void account_note_foreign_token(Account *account, const Id *owner) {
    account->foreign_owner = *owner;
    account->is_dirty = true;
    if (account->foreign_tokens++ == 0)
        save(account);
}

/* Its owner is told once for each limit that is set, however often the guest asks again. */
static void note_refusal(Account *account, Budget *budget) {
    if (cost_equal(&budget->refused_under, &budget->limit))
        return;

    budget->refused_under = budget->limit;
    account->budgets_spent++;
    account->is_dirty = true;
}

static int refuse(Account *account, Budget *budget, const char *whose, CostKind kind, const Cost *cost, Error *error) {
    double unit = kind == COST_MONEY ? BILLION : 1;

    note_refusal(account, budget);
    return error_set(error, -EDQUOT,
                     "this %s has spent %.9g of its budget of %.9g (%s), and this request may take %.9g more", whose,
                     (double)budget->spent.of[kind] / unit, (double)budget->limit.of[kind] / unit, cost_names[kind],
                     (double)cost->of[kind] / unit);
}

static int refuse_for_tenant(Account *account, CostKind kind, const Cost *cost, Error *error) {
    uint64_t most = account->claim.most.of[kind];
    double unit = kind == COST_MONEY ? BILLION : 1;

    note_refusal(account, &account->budget);
    return error_set(error, -EDQUOT,
                     "this sandbox's tenant has %.9g of its budget left (%s), and this request may take %.9g",
                     (double)(most - MIN(most, account->budget.spent.of[kind])) / unit, cost_names[kind],
                     (double)cost->of[kind] / unit);
}

/* Gives an Affordability. */
static int check_tenant(Account *account, const Cost *cost, Error *error) {
    uint64_t old_claim = account->claim.id;
    usec_t now = poller_now();
    CostKind kind = 0;
    Affordability result = claim_check(&account->claim, &account->budget, cost, now, &kind);
    usec_t since = TAKE_VALUE(account->claim_waited_usec, 0);

    if (account->claim.id != old_claim)
        save(account);
    if (result == UNAFFORDABLE)
        return refuse_for_tenant(account, kind, cost, error);
    if (result == AFFORDABLE_IF_OTHERS_SETTLE_LOW && since > 0 && now - since > CLAIM_PATIENCE_USEC)
        return error_set(error, -EBUSY, "%s",
                         account->claim.is_answered
                             ? "other requests have set aside what is left of the tenant's budget"
                             : "this node cannot reach the coordinator, which keeps the tenant's budget");

    if (result == AFFORDABLE_IF_OTHERS_SETTLE_LOW)
        account->claim_waited_usec = since > 0 ? since : now;
    return (int)result;
}

int account_reserve(Account *account, const char *task, const Cost *cost, Handler *waiter, Error *error) {
    TaskBudget *task_budget = account_find_task_budget(account, task);
    Affordability by_sandbox, by_task, worst;
    CostKind kind = 0;
    int by_tenant;

    if (!task_budget)
        return error_set(error, -ENOKEY, "this token's task has ended");

    account->was_active = true;
    by_sandbox = budget_check(&account->budget, cost, &kind);
    if (by_sandbox == UNAFFORDABLE)
        return refuse(account, &account->budget, "sandbox", kind, cost, error);
    by_task = budget_check(&task_budget->budget, cost, &kind);
    if (by_task == UNAFFORDABLE)
        return refuse(account, &task_budget->budget, "task", kind, cost, error);
    by_tenant = check_tenant(account, cost, error);
    if (by_tenant < 0)
        return by_tenant;

    worst = MAX(MAX(by_sandbox, by_task), (Affordability)by_tenant);
    if (worst == AFFORDABLE) {
        budget_reserve(&account->budget, cost);
        budget_reserve(&task_budget->budget, cost);
        return 0;
    }
    if (account->cannot_save)
        return error_set(error, -EBUSY, "this node cannot write the sandbox's ledger");

    if (worst == AFFORDABLE_ONCE_SAVED)
        save(account);
    account_add_waiter(account, waiter);
    return -EAGAIN;
}

void account_settle(Account *account, const char *task, const Cost *reserved, const Cost *spent) {
    TaskBudget *task_budget = map_get(&account->task_budgets, task);

    budget_settle(&account->budget, reserved, spent);
    if (task_budget)
        budget_settle(&task_budget->budget, reserved, spent);

    account->is_dirty = true;
    if (reserved->of[COST_REQUESTS] > 0 || reserved->of[COST_MONEY] > 0)
        wake(account);
}

void account_try_hold(Account *account) {
    account->is_held |= account->hold != 0 && account->transfers.count == 0;
}

static uint64_t unspent(const Budget *budget, const Cost *limits, CostKind kind) {
    return limits->of[kind] - MIN(limits->of[kind], budget->spent.of[kind]);
}

uint64_t account_unspent(const Account *account, const char *task, CostKind kind) {
    const TaskBudget *task_budget = account_find_task_budget(account, task);
    const Budget *own = &account->budget;
    bool knows_tenant = account->claim.is_answered && account->claim.usable.of[kind] != COST_MAX;

    if (!task_budget)
        return 0;
    return MIN(MIN(unspent(own, &own->limit, kind), unspent(&task_budget->budget, &task_budget->budget.limit, kind)),
               knows_tenant ? unspent(own, &account->claim.most, kind) : COST_MAX);
}

static uint64_t bytes_left(const Budget *budget, const Cost *limits) {
    uint64_t limit = limits->of[COST_BYTES];

    return limit - MIN(limit, budget->spent.of[COST_BYTES] + budget->reserved.of[COST_BYTES]);
}

uint64_t account_bytes_left(const Account *account, const char *task) {
    const TaskBudget *task_budget = account_find_task_budget(account, task);
    const Budget *own = &account->budget;

    if (!task_budget)
        return 0;
    return MIN(MIN(bytes_left(own, &own->limit), bytes_left(own, &account->claim.usable)),
               bytes_left(&task_budget->budget, &task_budget->budget.limit));
}
