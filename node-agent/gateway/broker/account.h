/* One sandbox, as the broker has it: what it was granted, which of its tasks are running, and what each has spent.
 * The agent keeps its ledger on disk. */
#pragma once

#include <sys/queue.h>

#include "lib/base/map.h"
#include "lib/link/link.h"
#include "node-agent/gateway/broker/claim.h"
#include "node-agent/gateway/broker/transfers.h"
#include "node-agent/protocol/gateway.h"
#include "node-agent/protocol/task-token.h"

/* A body that must be estimated is gathered in memory first. */
#define METERED_BODY_SIZE_MAX (32 * MIB)
#define GATHERED_PER_SANDBOX_MAX (2 * METERED_BODY_SIZE_MAX)
#define GATHERED_IN_ALL_MAX GIB

typedef struct TaskBudget {
    Id task;
    usec_t deadline_usec;
    Budget budget;
} TaskBudget;

typedef struct Account {
    Id id, boot;
    char ancestors[ANCESTORS_SIZE];
    Allowance *allowance; /* may be NULL */
    TokenKey token_key;
    Heritage *heritage; /* may be NULL */

    Budget budget;
    TenantClaim claim;
    usec_t claim_waited_usec; /* since when a request has waited for that; else 0 */
    bool has_estimates;       /* some of the money that it has spent is an estimate */
    Map task_budgets;         /* by task */
    uint64_t foreign_tokens, decoy_uses, budgets_spent;
    Id foreign_owner;

    bool is_dirty, is_saving, cannot_save, was_active;
    Vector waiters; /* handlers that get a turn when there may be more to spend */

    LIST_HEAD(, Client) clients;
    Transfers transfers;
    size_t gathered_bytes;

    uint64_t hold, relocation; /* see ToBroker */
    bool is_held;              /* no request starts */
} Account;

Account *account_new(const ToBroker *message);
void account_update(Account *account, const ToBroker *message);
void account_free(Account *account);

/* The first at or after `*index` that is for this NAME:PORT, or NULL. It advances `*index`. */
const Grant *account_next_grant(const Account *account, const char *origin, size_t *index);

/* NULL once the task has ended. */
TaskBudget *account_find_task_budget(const Account *account, const char *task);

bool account_limits_money(const Account *account);
void account_note_decoy(Account *account);
void account_note_foreign_token(Account *account, const Id *owner);

/* It gets a turn when the account has changed. */
void account_add_waiter(Account *account, Handler *waiter);

/* Sets `cost` aside in the sandbox's budget and in the task's. After -EAGAIN, `waiter` gets a turn to try again. */
int account_reserve(Account *account, const char *task, const Cost *cost, Handler *waiter, Error *error);
void account_settle(Account *account, const char *task, const Cost *reserved, const Cost *spent);

/* If the agent has asked for a hold and no request is in flight, that begins. */
void account_try_hold(Account *account);

/* What every budget would have left if the requests in flight cost nothing. */
uint64_t account_unspent(const Account *account, const char *task, CostKind kind);

/* The bytes that every budget has left. */
uint64_t account_bytes_left(const Account *account, const char *task);

/* The bytes of bodies that are held in memory. The check is for more of them, and fails with -EBUSY. */
int account_check_gathering(const Account *account, size_t size, Error *error);
void account_note_gathered(Account *account, ssize_t change);

void account_note_saved(Account *account, bool has_worked);
void account_tick(Account *account);
