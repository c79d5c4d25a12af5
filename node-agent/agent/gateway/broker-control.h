/* The agent's side of the broker: keeps it running and in step with the sandboxes' wallets, stores its ledgers, and
 * gives each guest its tasks' tokens. Keys pass through here sealed, and are not kept. */
#pragma once

#include "node-agent/agent/gateway/child.h"
#include "node-agent/agent/gateway/stored-account.h"
#include "node-agent/agent/vmm/vm.h"

typedef struct Brokerage {
    /* Set by the caller, with the child's event and monitor. */
    Child child;
    const char *upstream_ca;       /* PEM; NULL for the system's */
    Callback on_change, on_report; /* the second if only `report` has changed */
    void *userdata;

    int handoff_fds[2]; /* the filter's end and the broker's, which outlast them both */
    int upstream_ca_fd;
    char *authority, *certificate; /* the node's CA, with its key and without */
    char *seed;                    /* of the keys to its tasks' tokens */

    Worker *worker; /* for the wallets' files, in order */
    Map wallets;    /* by sandbox id */
    Vector queue;   /* of ToBroker, waiting for room */
    uint64_t starts;
    BrokerReport *report; /* NULL until this broker has made one */
} Brokerage;

/* Removes what it had kept for any sandbox that is not among `sandboxes`, which are by id. */
int brokerage_start(Brokerage *brokerage, const Map *sandboxes, Error *error);

/* A new CA, a new seed, or both. Guests get their new files at once, and their old tokens stop working. */
int brokerage_renew(Brokerage *brokerage, bool authority, bool seed, Error *error);

/* Before brokerage_start(), so that it makes both anew. */
int brokerage_forget_credentials(Error *error);

const Wallet *brokerage_wallet(Brokerage *brokerage, const char *sandbox);
void brokerage_set_allowance(Brokerage *brokerage, const char *sandbox, const Allowance *allowance);

/* `holder` is the VM that has the sandbox's disk, and may be NULL. */
void brokerage_follow(Brokerage *brokerage, const char *sandbox, Vm *holder);

/* Before the request is passed to `holder`. */
void brokerage_take_request(Brokerage *brokerage, const char *sandbox, Vm *holder, const TaskRequest *request);
void brokerage_end_tasks(Brokerage *brokerage, const char *sandbox, char *const *tasks, size_t count);

/* For a sandbox that has been removed. */
void brokerage_forget(Brokerage *brokerage, const char *sandbox);

/* `keys` may be NULL. The lease ends at a time on this host's monotonic clock. */
void brokerage_take_keys(Brokerage *brokerage, const SealedKeys *keys, usec_t lease_until);

/* About once a second. */
void brokerage_tick(Brokerage *brokerage);
