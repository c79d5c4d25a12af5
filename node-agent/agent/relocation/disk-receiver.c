#include "node-agent/agent/relocation/disk-receiver.h"

#include <fcntl.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/host.h"
#include "lib/base/id.h"
#include "lib/base/text.h"
#include "proto/message.h"

/* An honest sender has fewer on their way. */
#define PENDING_MAX 128
#define DATA_SIZE_MAX (256 * KIB)

struct DiskReceiver {
    CargoChannel channel;
    char *path;
    int fd;
    uint64_t size;

    uint64_t session, accepted, written; /* the last two are sequence numbers */
    size_t pending;
    bool is_complete, is_freed; /* the first once its luggage is accepted */
    Luggage *luggage;
    Error failure;
};

typedef struct WriteJob {
    DiskReceiver *receiver;
    Cargo *cargo;
    int result;
} WriteJob;

static void answer(DiskReceiver *receiver, Cargo__Kind kind, uint64_t session) {
    Cargo receipt = CARGO__INIT;

    receipt.kind = kind;
    receipt.session = session;
    receipt.sequence = receiver->written;
    receiver->channel.send(&receipt, receiver->channel.userdata);
}

static int write_data(int fd, const Cargo *cargo) {
    errno = ENOSPC;
    if (filesystem_room(".") == 0 ||
        pwrite(fd, cargo->data.data, cargo->data.len, (off_t)cargo->offset) != (ssize_t)cargo->data.len)
        return -1;

    return sync_file_range(fd, (off_t)cargo->offset, (off_t)cargo->data.len, SYNC_FILE_RANGE_WRITE);
}

static int write_cargo(int fd, uint64_t size, const Cargo *cargo) {
    switch (cargo->kind) {
    case CARGO__KIND__BEGIN:
        return ftruncate(fd, 0) < 0 ? -1 : ftruncate(fd, (off_t)size);
    case CARGO__KIND__DATA:
        return write_data(fd, cargo);
    case CARGO__KIND__HOLE:
        return fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)cargo->offset, (off_t)cargo->size);
    default:
        return fdatasync(fd);
    }
}

static void run_write(void *userdata) {
    WriteJob *job = userdata;

    job->result = write_cargo(job->receiver->fd, job->receiver->size, job->cargo) < 0 ? -errno : 0;
}

static void finish_write(void *userdata) {
    _cleanup_free_ WriteJob *job = userdata;
    _cleanup_message_ Cargo *cargo = job->cargo;
    DiskReceiver *receiver = job->receiver;

    receiver->pending--;
    if (receiver->is_freed) {
        disk_receiver_free(receiver);
        return;
    }

    if (job->result < 0)
        error_format(&receiver->failure, job->result, false, "cannot write its disk: %m");
    if (isempty(receiver->failure.message) && cargo->session == receiver->session) {
        receiver->written = cargo->sequence + 1;
        receiver->luggage = cargo->kind == CARGO__KIND__LUGGAGE ? TAKE_PTR(cargo->luggage) : NULL;
        answer(receiver, CARGO__KIND__RECEIPT, receiver->session);
    }
    if (job->result < 0 || receiver->luggage)
        receiver->channel.on_change(receiver->channel.userdata);
}

static bool is_sane(const DiskReceiver *receiver, const Cargo *cargo) {
    uint64_t size = MAX(cargo->size, cargo->data.len);

    return cargo->kind >= CARGO__KIND__BEGIN && cargo->kind <= CARGO__KIND__LUGGAGE &&
           cargo->data.len <= DATA_SIZE_MAX && size <= receiver->size && cargo->offset <= receiver->size - size &&
           (cargo->kind == CARGO__KIND__LUGGAGE) == (cargo->luggage != NULL);
}

void disk_receiver_take(DiskReceiver *receiver, Cargo *cargo) {
    _cleanup_message_ Cargo *unused = cargo;

    if (receiver->pending >= PENDING_MAX || !isempty(receiver->failure.message) || !is_sane(receiver, cargo))
        return;

    if (cargo->kind == CARGO__KIND__BEGIN && cargo->session != receiver->session && !receiver->is_complete) {
        receiver->session = cargo->session;
        receiver->accepted = receiver->written = 0;
    }

    if (cargo->session != receiver->session || (receiver->accepted == 0 && cargo->kind != CARGO__KIND__BEGIN))
        answer(receiver, CARGO__KIND__UNKNOWN, cargo->session);
    else if (cargo->sequence != receiver->accepted || receiver->is_complete)
        answer(receiver, CARGO__KIND__RECEIPT, receiver->session);
    else {
        receiver->accepted++;
        receiver->pending++;
        receiver->is_complete = cargo->kind == CARGO__KIND__LUGGAGE;
        worker_submit(receiver->channel.worker, run_write, finish_write,
                      xmemdup(&(WriteJob){.receiver = receiver, .cargo = TAKE_PTR(unused)}, sizeof(WriteJob)));
    }
}

const Luggage *disk_receiver_luggage(const DiskReceiver *receiver) {
    return receiver->luggage;
}

const char *disk_receiver_path(const DiskReceiver *receiver) {
    return receiver->path;
}

const char *disk_receiver_failure(const DiskReceiver *receiver) {
    return receiver->failure.message;
}

int disk_receiver_new(const char *disk, uint64_t size, const CargoChannel *channel, DiskReceiver **ret, Error *error) {
    _cleanup_free_ char *path = xasprintf("%s" PARTIAL_MARK "%s", disk, id_random().hex);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0)
        return error_set(error, -errno, "cannot make its disk: %m");

    *ret = xmemdup(&(DiskReceiver){.channel = *channel, .path = TAKE_PTR(path), .fd = fd, .size = size},
                   sizeof(DiskReceiver));
    return 0;
}

void disk_receiver_free(DiskReceiver *receiver) {
    if (!receiver)
        return;

    receiver->is_freed = true;
    if (receiver->pending > 0)
        return;

    scratch_removep(&receiver->path);
    closep(&receiver->fd);
    message_free(receiver->luggage);
    free(receiver);
}
