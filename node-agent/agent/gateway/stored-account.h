/* What the agent keeps for one sandbox's brokering: its allowance, which tasks hold tokens, and its ledger. It holds no
 * key. The caller decides when it is stored and when the broker is told. */
#pragma once

#include "lib/base/vector.h"
#include "node-agent/protocol/gateway.h"
#include "node-agent/protocol/task-token.h"
#include "proto/guest.pb-c.h"

#define WALLET_FOLDER "broker"

typedef struct Wallet {
    Id sandbox;
    Allowance *allowance; /* NULL while it has no secrets */
    Vector origins;       /* each NAME:PORT in that */

    Id boot;
    Vector tasks; /* of TaskEntry, the oldest first. Those that have ended stay while there is room. */

    Ledger *ledger;  /* may be NULL */
    bool is_damaged; /* its ledger could not be read */

    usec_t refresh_usec; /* when its guest next needs tokens */
} Wallet;

/* `part` is "account" or "ledger". */
char *wallet_path(const char *sandbox, const char *part);

/* There is always a wallet. On a failure it is damaged. */
int wallet_load(const char *sandbox, Wallet **ret, Error *error);
void wallet_free(Wallet *wallet);

/* Whether it has ever had a secret. */
bool wallet_is_used(const Wallet *wallet);

/* It points into the wallet. */
AccountFile wallet_file(const Wallet *wallet);

bool allowance_is_sane(const Allowance *allowance);

/* Each of these gives whether the wallet changed. */
bool wallet_set_allowance(Wallet *wallet, const Allowance *allowance);
bool wallet_set_boot(Wallet *wallet, const char *boot);
bool wallet_take_request(Wallet *wallet, const TaskRequest *request, usec_t now);
bool wallet_end_task(Wallet *wallet, const char *task);
bool wallet_end_overdue(Wallet *wallet, usec_t now);

/* `seed` is a secret of the node's. */
TokenKey wallet_token_key(const Wallet *wallet, const char *seed);

/* Fresh tokens for every task that has not ended. Free them with message_free(). */
Credentials *wallet_make_credentials(Wallet *wallet, const TokenKey *key, const char *authority, usec_t now);
