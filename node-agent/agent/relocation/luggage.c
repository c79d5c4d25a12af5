#include "node-agent/agent/relocation/luggage.h"

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "node-agent/agent/gateway/filter-control.h"
#include "node-agent/agent/gateway/heritage.h"
#include "node-agent/agent/sandbox/disk.h"

/* With an allowance, both must fit in one message to the broker. */
#define ACCOUNT_SIZE_MAX (64 * KIB)
#define LEDGER_SIZE_MAX (24 * KIB)

static int add_account(BrokerControl *broker, const StoredAccount *account, Luggage *luggage, Error *error) {
    _cleanup_message_ Heritage *heritage = NULL;
    AccountFile file = stored_account_file(account);
    int r;

    r = heritage_bequeath(account, broker->seed, broker->authority, broker->certificate, &heritage, error);
    if (r < 0)
        return r;

    file.heritage = heritage;
    file.allowance = NULL;
    file.tenant_budget = NULL;
    luggage->account = message_clone(&file);
    luggage->ledger = message_clone(account->ledger);
    return 0;
}

int luggage_pack(BrokerControl *broker, const Journal *journal, const Rounds *rounds, Luggage **ret, Error *error) {
    const StoredAccount *account = broker_control_account(broker, journal->spec.id.hex);
    _cleanup_message_ Luggage *packed = NULL;
    _cleanup_buffer_ Buffer names = {0};
    Luggage luggage = LUGGAGE__INIT;
    int r;

    if (account->is_damaged)
        return error_set(error, -EBADMSG, "its ledger is damaged, so what it has spent is not known");
    if (stored_account_is_used(account) && (!account->ledger || account->ledger->relocation != journal->transit))
        return -EAGAIN;

    r = stand_in_names_read(journal->spec.id.hex, &names, error);
    if (r < 0)
        return r;

    luggage.move = journal->ended_move;
    luggage.checkpoint = journal->checkpoint;
    luggage.boot = (char *)journal->boot.hex;
    luggage.filter_kills = journal->filter_kills;
    luggage.names = message_bytes(&names);
    luggage.rounds = (Rounds *)rounds;
    luggage.clock_usec = now_monotonic();
    packed = message_clone(&luggage);
    if (stored_account_is_used(account)) {
        r = add_account(broker, account, packed, error);
        if (r < 0)
            return r;
    }

    *ret = TAKE_PTR(packed);
    return 0;
}

static bool account_is_sane(const AccountFile *account, const Ledger *ledger, const char *sandbox) {
    return account && ledger && !account->allowance && !account->tenant_budget && ledger->ceiling &&
           MAX(account->n_tasks, ledger->n_tasks) <= TOKEN_HOLDERS_MAX && streq(ledger->sandbox, sandbox) &&
           strlen(ledger->foreign_owner) <= ID_LENGTH && account_file__get_packed_size(account) <= ACCOUNT_SIZE_MAX &&
           ledger__get_packed_size(ledger) <= LEDGER_SIZE_MAX;
}

static bool is_sane(const Luggage *luggage, const char *sandbox) {
    return luggage->rounds && luggage->move > 0 &&
           MAX(luggage->move, MAX(luggage->checkpoint, luggage->filter_kills)) < INT64_MAX &&
           (luggage->checkpoint == 0 ? isempty(luggage->boot) : id_is_valid(luggage->boot)) &&
           stand_in_names_are_sane(luggage->names) &&
           ((!luggage->account && !luggage->ledger) || account_is_sane(luggage->account, luggage->ledger, sandbox));
}

int luggage_accept(const BrokerControl *broker, const Rounds *rounds, Luggage *luggage, Journal *journal,
                   Error *error) {
    if (!is_sane(luggage, journal->spec.id.hex))
        return error_set(error, -EBADMSG, "what the other node sent with its disk is out of bounds");

    /* Credentials that this node has been told to replace do not come back with a sandbox. */
    if (luggage->account && luggage->account->heritage)
        heritage_adopt(luggage->account->heritage, luggage->rounds->tokens >= rounds->tokens ? broker->seed : "",
                       luggage->rounds->authority >= rounds->authority ? broker->certificate : "", luggage->clock_usec);

    journal->phase = luggage->checkpoint != 0 ? PHASE_PAUSED : PHASE_STOPPED;
    journal->spec.goal = luggage->checkpoint != 0 ? GOAL_PAUSED : GOAL_STOPPED;
    journal->spec.move = journal->ended_move = luggage->move;
    journal->has_disk = true;
    journal->checkpoint = luggage->checkpoint;
    journal->filter_kills = luggage->filter_kills;
    STRING_COPY(journal->boot.hex, luggage->boot);
    return 0;
}

static int store_part(const char *sandbox, const char *part, const void *message, Error *error) {
    _cleanup_free_ char *path = stored_account_path(sandbox, part);
    _cleanup_buffer_ Buffer bytes = message ? message_pack(message) : (Buffer){0};

    return message ? file_write(path, bytes.data, bytes.size, 0600, error) : path_remove(path, error);
}

/* The disk comes last, so that a crash leaves none that no journal remembers. */
int luggage_store(const Luggage *luggage, const Journal *journal, const char *partial_disk, Error *error) {
    const char *id = journal->spec.id.hex;
    _cleanup_free_ char *disk = disk_path(id);
    int r;

    r = store_part(id, "account", luggage->account, error);
    if (r < 0)
        return r;

    r = store_part(id, "ledger", luggage->ledger, error);
    if (r < 0)
        return r;

    r = stand_in_names_write(id, luggage->names, error);
    if (r < 0)
        return r;

    r = journal_write(journal, error);
    if (r < 0)
        return r;

    return file_commit(partial_disk, disk, error);
}
