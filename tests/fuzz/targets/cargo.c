/* What another node may send in a relocation: pieces of a disk, and then its luggage. */
#include <sys/stat.h>

#include "node-agent/agent/gateway/heritage.h"
#include "node-agent/agent/relocation/disk-receiver.h"
#include "node-agent/agent/relocation/luggage.h"
#include "tests/fuzz/target.h"

#define DISK_SIZE (64 * KIB)

static bool send_receipt(Cargo *cargo, void *userdata) {
    promise(cargo->kind == CARGO__KIND__RECEIPT || cargo->kind == CARGO__KIND__UNKNOWN);
    return true;
}

static void do_nothing(void *userdata) {
}

static void note_done(void *is_done) {
    *(bool *)is_done = true;
}

static void await_writes(sd_event *event, Worker *worker) {
    bool is_done = false;

    worker_submit(worker, do_nothing, note_done, &is_done);
    while (!is_done)
        sd_event_run(event, UINT64_MAX);
}

static void unpack(const Luggage *received) {
    const BrokerControl broker = {.seed = "seed", .certificate = "certificate"};
    _cleanup_message_ Luggage *luggage = message_clone(received);
    Journal journal = {.spec.id.hex = "aaaaaaaaaaaaaaaa"};

    if (luggage_accept(&broker, &(Rounds)ROUNDS__INIT, luggage, &journal, NULL) < 0)
        return;

    promise(isempty(journal.holder.hex) && (journal.phase == PHASE_PAUSED) == id_is_valid(journal.boot.hex));
    if (luggage->account) {
        heritage_review(luggage->account->heritage, broker.seed, broker.certificate);
        free(heritage_list_authorities(luggage->account->heritage, broker.certificate));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static CargoChannel channel = {.send = send_receipt, .on_change = do_nothing};
    static sd_event *event;
    DiskReceiver *receiver;
    struct stat status;

    if (!event) {
        promise(sd_event_new(&event) >= 0);
        channel.worker = worker_new(event, 1);
    }
    promise(disk_receiver_new("/dev/shm/refit-fuzz", DISK_SIZE, &channel, &receiver, NULL) >= 0);

    for (size_t length; size >= 2; data += 2 + length, size -= 2 + length) {
        Cargo *cargo;

        length = MIN((size_t)(data[0] << 8 | data[1]), size - 2);
        cargo = message_unpack(&cargo__descriptor, data + 2, length);
        if (cargo)
            disk_receiver_take(receiver, cargo);
    }

    await_writes(event, channel.worker);
    promise(stat(disk_receiver_path(receiver), &status) == 0 && (uint64_t)status.st_size <= DISK_SIZE);
    if (disk_receiver_luggage(receiver))
        unpack(disk_receiver_luggage(receiver));
    disk_receiver_free(receiver);
    return 0;
}
