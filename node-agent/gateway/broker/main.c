/* refit-broker: the gateway's process that holds keys. For the hosts that a sandbox has a secret for, it ends TLS, puts
 * the key in place of the task's token, and keeps the sandbox within its budget.
 *
 * It has a uid of its own, writes no file, dumps no core, and can make few system calls. */

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/program.h"
#include "lib/base/seccomp.h"
#include "lib/base/text.h"
#include "node-agent/gateway/broker/authority.h"
#include "node-agent/gateway/broker/outgoing.h"
#include "node-agent/gateway/broker/tls-server.h"
#include "node-agent/gateway/control.h"

#define HANDOFFS_PER_TURN 16

/* clang-format off */
static const char *const allowed_calls[] = {
    "connect", "epoll_ctl", "epoll_wait", "eventfd2", "fcntl", "getpeername", "getrusage", "getsockname", "getsockopt",
    "mlock", "munlock", "openat", "pipe2", "poll", "recvfrom", "recvmsg", "sendmsg", "sendto", "setsockopt", "shutdown",
    "socket", "socketpair", NULL,
};
static const char *const absent_calls[] = {"access", "getdents64", "ioctl", "readlink", "sysinfo", NULL};
/* clang-format on */

static Map accounts;
static int handoff_fd = -1;

static void on_handoff(Handler *handler, uint32_t events) {
    for (int count = 0; count < HANDOFFS_PER_TURN; count++) {
        _cleanup_(fds_done) Fds fds = {0};
        Account *account;
        Handoff handoff;
        int r = receive_with_fds(handoff_fd, &handoff, sizeof(handoff), &fds);

        if (r == -EAGAIN)
            return;

        if (r < 0 || fds.count == 0)
            continue;

        /* The filter may have been taken over, so nothing in a handoff is trusted. */
        handoff.sandbox.hex[ID_LENGTH] = handoff.name[HOST_NAME_SIZE - 1] = '\0';
        handoff.proxy.authorization[PROXY_AUTHORIZATION_SIZE - 1] = '\0';
        account = map_get(&accounts, handoff.sandbox.hex);
        if (account && (handoff.addresses.count > 0 || handoff.proxy.port != 0) &&
            handoff.addresses.count <= ADDRESSES_MAX)
            client_open(account, &handoff, &fds);
    }
    poller_ask_turn(handler, 0);
}

/* The agent sends START after the accounts, so that a connection which is already waiting finds its account. */
static int start(const ToBroker *message, Fds *fds, Error *error) {
    static Handler handoffs = {.act = on_handoff};

    if (fds->count == 0)
        return error_set(error, -EBADMSG, "the broker was started without its socket");

    authority_start(message->authority);
    if (fds->count > 1)
        outgoing_set_ca_file(TAKE_FD(fds->items[1]));
    handoff_fd = TAKE_FD(fds->items[0]);
    poller_watch(handoff_fd, &handoffs);
    keys_report();
    return 0;
}

/* Not before the guest has been sent the last reply's end. */
static void report_hold(Account *account) {
    FromBroker message = FROM_BROKER__INIT;
    const Client *client;

    account_try_hold(account);
    if (!account->is_held)
        return;

    LIST_FOREACH(client, &account->clients, link)
    if (client->out.size > 0)
        return;

    message.held_sandbox = account->id.hex;
    message.hold = account->hold;
    gateway_send(GATEWAY_CONTROL_FD, &message, NULL);
}

static void take_account(Account *account, const ToBroker *message) {
    if (!account) {
        account = account_new(message);
        map_put(&accounts, account->id.hex, account);
        report_hold(account);
        return;
    }

    if (!streq(account->boot.hex, message->account->boot) || message->relocation != 0)
        clients_close(account);
    account_update(account, message);
    clients_review(account);
    report_hold(account);
}

static void review(void) {
    MAP_FOREACH(Account, account, &accounts)
        clients_review(account);
    keys_report();
}

static void tick(void) {
    review();
    MAP_FOREACH(Account, account, &accounts) {
        account_tick(account);
        report_hold(account);
    }
}

static int handle_message(const void *received, Fds *fds, Error *error) {
    const ToBroker *message = received;
    Account *account = map_get(&accounts, message->sandbox);

    switch (message->verb) {
    case TO_BROKER__VERB__START:
        return start(message, fds, error);
    case TO_BROKER__VERB__ACCOUNT:
        if (!message->account || message->account->n_tasks > TOKEN_HOLDERS_MAX ||
            message->token_key.len != sizeof(TokenKey))
            return error_set(error, -EBADMSG, "the account of sandbox %s is malformed", message->sandbox);
        take_account(account, message);
        return 0;
    case TO_BROKER__VERB__FORGET:
        if (account) {
            clients_close(account);
            account_free(map_remove(&accounts, account->id.hex));
        }
        return 0;
    case TO_BROKER__VERB__SAVED:
    case TO_BROKER__VERB__NOT_SAVED:
        if (account)
            account_note_saved(account, message->verb == TO_BROKER__VERB__SAVED);
        return 0;
    case TO_BROKER__VERB__KEY:
        if (message->key && keys_take(message->key, error) < 0)
            log_warning("%s", error->message);
        return 0;
    case TO_BROKER__VERB__KEEP_ONLY:
        keys_end_delivery(message->delivery, message->ids, message->n_ids);
        keys_set_lease(message->lease_until_usec);
        review();
        return 0;
    case TO_BROKER__VERB__AUTHORITY:
        authority_start(message->authority);
        return 0;
    case TO_BROKER__VERB__LEASE:
        keys_set_lease(message->lease_until_usec);
        return 0;
    default:
        tick();
        return 0;
    }
}

/* Every message from the agent is handled before any guest is served again, so that a revocation is not overtaken. */
static void on_control(Handler *handler, uint32_t events) {
    while (control_handle_one(&to_broker__descriptor, handle_message))
        continue;
}

/* libcurl and GnuTLS copy a key into their own buffers, which only locking everything keeps out of swap. */
static int confine(Error *error) {
    struct rlimit lockable;
    int r;

    program_hide_memory();
    if (getrlimit(RLIMIT_MEMLOCK, &lockable) == 0 && lockable.rlim_cur == RLIM_INFINITY)
        mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT);

    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return error_set(error, -EIO, "cannot start libcurl");
    r = keys_start(error);
    if (r < 0)
        return r;

    return seccomp_allow_only(allowed_calls, absent_calls, error);
}

int main(int argc, char **argv) {
    static Handler control = {.act = on_control};
    Error error;

    control_start(argc, BROKER_PROGRAM, "puts keys into the sandboxes' requests");
    poller_watch(GATEWAY_CONTROL_FD, &control);
    if (confine(&error) < 0)
        _exit(program_finish(-EIO, &error));
    poller_run();
}
