/* The agent's side of the broker: keeps it running and in step with the sandboxes' accounts, stores its ledgers, and
 * gives each guest its tasks' tokens. Keys pass through here sealed, and are not kept. */
#pragma once

#include "node-agent/agent/gateway/child.h"
#include "node-agent/agent/gateway/stored-account.h"
#include "node-agent/agent/vmm/vm.h"

typedef struct BrokerControl {
    /* Set by the caller, with the child's event and root half. */
    Child child;
    const char *upstream_ca;       /* PEM; NULL for the system's */
    Callback on_change, on_report; /* the second if only `report` has changed */
    void *userdata;

    int handoff_fds[2]; /* the filter's end and the broker's, which outlast them both */
    int upstream_ca_fd;
    char *authority, *certificate; /* the node's CA, with its key and without */
    char *seed;                    /* of the keys to its tasks' tokens */

    Worker *worker; /* for the accounts' files, in order */
    Map accounts;   /* by sandbox id */
    Vector queue;   /* of ToBroker, waiting for room */
    uint64_t starts;
    BrokerReport *report; /* NULL until this broker has made one */
} BrokerControl;

/* Removes what it had kept for any sandbox that is not among `sandboxes`, which are by id. */
int broker_control_start(BrokerControl *broker, const Map *sandboxes, Error *error);

/* A new CA, a new seed, or both. Guests get their new files at once, and their old tokens stop working. */
int broker_control_renew(BrokerControl *broker, bool authority, bool seed, Error *error);

/* Removes the CA and the seed. Call it before broker_control_start(), which then makes new ones. */
int broker_control_forget_credentials(Error *error);

const StoredAccount *broker_control_account(BrokerControl *broker, const char *sandbox);
void broker_control_set_allowance(BrokerControl *broker, const char *sandbox, const Allowance *allowance,
                                  const Claim *tenant_budget);

typedef struct BrokeredSandbox {
    const char *id;
    const char *boot; /* "" while it has no processes */
    const char *ancestors;
    Vm *holder; /* NULL while no VM has them */
    bool wants_quiet;
    uint64_t relocation; /* that it is being handed over in; else 0 */
} BrokeredSandbox;

/* Gives the holder fresh tokens where they are due. With `wants_quiet`, true once the broker has no request of the
 * sandbox's in flight, and starts none. */
bool broker_control_follow(BrokerControl *broker, const BrokeredSandbox *sandbox);

/* Notes a task's start or release. */
void broker_control_take_request(BrokerControl *broker, const char *sandbox, const TaskRequest *request);

/* Its tokens then outlast its client, until the guest says that its last process has ended. */
void broker_control_detach_task(BrokerControl *broker, const char *sandbox, const char *task);
void broker_control_end_tasks(BrokerControl *broker, const char *sandbox, char *const *tasks, size_t count);

/* For a sandbox that has been removed. */
void broker_control_forget(BrokerControl *broker, const char *sandbox);

/* `keys` may be NULL. The lease ends at a time on this host's monotonic clock. */
void broker_control_take_keys(BrokerControl *broker, const SealedKeys *keys, usec_t lease_until);

/* About once a second. */
void broker_control_tick(BrokerControl *broker);
