/* What the agent keeps for one sandbox's brokering: its allowance, which tasks hold tokens, and its ledger. It holds no
 * key. The caller decides when it is stored and when the broker is told. */
#pragma once

#include "lib/base/vector.h"
#include "lib/link/link.h"
#include "node-agent/protocol/gateway.h"
#include "node-agent/protocol/task-token.h"
#include "proto/guest.pb-c.h"

#define ACCOUNTS_FOLDER "broker"

typedef struct StoredAccount {
    Id sandbox;
    Allowance *allowance; /* NULL while it has no secrets */
    Vector origins;       /* each NAME:PORT in that */
    Claim *tenant_budget; /* may be NULL */

    char ancestors[ANCESTORS_SIZE];

    Id boot;
    Vector tasks;       /* of TaskEntry, the oldest first. Those that have ended stay while there is room. */
    Heritage *heritage; /* NULL unless that boot's processes began on another node */

    Ledger *ledger;  /* may be NULL */
    bool is_damaged; /* its ledger could not be read */

    usec_t refresh_usec; /* when its guest next needs tokens */
    Id holder;           /* the VM that was last given some */

    uint64_t hold, relocation; /* see ToBroker */
    bool is_held;
} StoredAccount;

/* `part` is "account" or "ledger". */
char *stored_account_path(const char *sandbox, const char *part);

/* `*ret` is set after a failure too, to an account that is marked as damaged. */
int stored_account_load(const char *sandbox, StoredAccount **ret, Error *error);
void stored_account_free(StoredAccount *account);

/* Whether it has ever had a secret. */
bool stored_account_is_used(const StoredAccount *account);

/* Whether its ledger has all that it spent, now that it has no VM. */
bool stored_account_is_closed(const StoredAccount *account);

/* It points into the account. */
AccountFile stored_account_file(const StoredAccount *account);

bool allowance_is_sane(const Allowance *allowance);

/* Each of these gives whether the account changed. */
bool stored_account_set_allowance(StoredAccount *account, const Allowance *allowance, const Claim *tenant_budget);
bool stored_account_set_boot(StoredAccount *account, const char *boot);
bool stored_account_take_request(StoredAccount *account, const TaskRequest *request, usec_t now);
bool stored_account_inherit(StoredAccount *account, const StoredAccount *original);
bool stored_account_detach_task(StoredAccount *account, const char *task);
bool stored_account_end_task(StoredAccount *account, const char *task);
bool stored_account_end_overdue(StoredAccount *account, usec_t now);

/* `seed` is a secret of the node's. */
TokenKey stored_account_token_key(const StoredAccount *account, const char *seed);

/* Fresh tokens for every task that has not ended. Free them with message_free(). */
Credentials *stored_account_make_credentials(StoredAccount *account, const TokenKey *key, const char *authority,
                                             usec_t now);

/* For processes that are saved, whose own clock stands still. From then on only the guest times them out. */
bool stored_account_stop_clocks(StoredAccount *account, usec_t now);
