#include "node-agent/agent/relocation/disk-sender.h"

#include <fcntl.h>
#include <sodium.h>
#include <unistd.h>
#include <xxh_x86dispatch.h>

#include "proto/message.h"

#define BLOCK_SIZE (64 * KIB)
#define READ_SIZE (4 * BLOCK_SIZE)

/* One job on the worker. */
#define BATCH_READ_MAX (64 * MIB)
#define BATCH_SIZE_MAX (2 * MIB)

/* What has no receipt yet. Every cargo counts as at least a block. */
#define IN_FLIGHT_MAX (4 * MIB)
#define RESEND_USEC USEC_PER_SEC

#define CAUGHT_UP_BYTES (16 * MIB)
#define PASSES_MAX 4

typedef struct Batch {
    Vector cargo;
    uint64_t size;
    int result;
} Batch;

struct DiskSender {
    CargoChannel channel;
    DiskProgress progress;
    uint64_t session;

    /* While `is_reading`, these are the worker's. A hash of zero stands for a block of zeros. */
    int fd;
    uint64_t size, cursor;
    XXH128_hash_t *hashes;
    Batch batch;

    bool is_reading, is_freed, is_in_pass, is_held, wants_last_pass, is_last_pass, has_luggage;
    unsigned passes;
    uint64_t pass_bytes;
    bool was_pass_enough;

    Vector queue; /* of cargo with no receipt, in order */
    uint64_t next_sequence, queued_size, sent_size;
    size_t sent_count;
    usec_t receipt_usec;
};

static uint64_t weigh(const Cargo *cargo) {
    return MAX(cargo->data.len, BLOCK_SIZE);
}

static Cargo *make_cargo(Cargo__Kind kind, uint64_t offset) {
    Cargo *cargo = new0(Cargo);

    cargo__init(cargo);
    cargo->kind = kind;
    cargo->offset = offset;
    return cargo;
}

static Cargo *last_in_batch(const Batch *batch, Cargo__Kind kind, uint64_t end) {
    Cargo *last = batch->cargo.count > 0 ? batch->cargo.items[batch->cargo.count - 1] : NULL;

    return last && last->kind == kind && last->offset + last->size + last->data.len == end ? last : NULL;
}

static Cargo *add_to_batch(Batch *batch, Cargo__Kind kind, uint64_t offset) {
    Cargo *cargo = make_cargo(kind, offset);

    vector_push(&batch->cargo, cargo);
    return cargo;
}

static void note_hole(DiskSender *sender, uint64_t offset) {
    XXH128_hash_t *hash = &sender->hashes[offset / BLOCK_SIZE];
    Cargo *hole;

    if (hash->low64 == 0 && hash->high64 == 0)
        return;

    *hash = (XXH128_hash_t){0};
    hole = last_in_batch(&sender->batch, CARGO__KIND__HOLE, offset);
    if (!hole) {
        hole = add_to_batch(&sender->batch, CARGO__KIND__HOLE, offset);
        sender->batch.size += BLOCK_SIZE;
    }
    hole->size += BLOCK_SIZE;
}

static void note_block(DiskSender *sender, uint64_t offset, const uint8_t *block) {
    XXH128_hash_t *known = &sender->hashes[offset / BLOCK_SIZE], hash;
    Cargo *cargo;

    if (block[0] == 0 && memcmp(block, block + 1, BLOCK_SIZE - 1) == 0) {
        note_hole(sender, offset);
        return;
    }

    hash = XXH3_128bits_withSeed(block, BLOCK_SIZE, sender->session);
    if (XXH128_isEqual(TAKE_VALUE(*known, hash), hash))
        return;

    cargo = last_in_batch(&sender->batch, CARGO__KIND__DATA, offset);
    if (!cargo || cargo->data.len == READ_SIZE) {
        cargo = add_to_batch(&sender->batch, CARGO__KIND__DATA, offset);
        cargo->data.data = must(malloc(READ_SIZE));
    }
    memcpy(cargo->data.data + cargo->data.len, block, BLOCK_SIZE);
    cargo->data.len += BLOCK_SIZE;
    sender->batch.size += BLOCK_SIZE;
}

static int skip_hole(DiskSender *sender) {
    off_t data = lseek(sender->fd, (off_t)sender->cursor, SEEK_DATA);

    if (data < 0 && errno != ENXIO)
        return -errno;

    for (; sender->cursor + BLOCK_SIZE <= MIN(data < 0 ? UINT64_MAX : (uint64_t)data, sender->size);
         sender->cursor += BLOCK_SIZE)
        note_hole(sender, sender->cursor);
    return 0;
}

static int read_next(DiskSender *sender, uint8_t chunk[READ_SIZE]) {
    ssize_t size;
    int r;

    r = skip_hole(sender);
    if (r < 0)
        return r;

    size = (ssize_t)MIN(READ_SIZE, sender->size - sender->cursor);
    errno = EIO;
    if (pread(sender->fd, chunk, (size_t)size, (off_t)sender->cursor) != size)
        return -errno;

    for (ssize_t at = 0; at < size; at += BLOCK_SIZE, sender->cursor += BLOCK_SIZE)
        note_block(sender, sender->cursor, chunk + at);
    return 0;
}

static void read_batch(void *userdata) {
    _cleanup_free_ uint8_t *chunk = must(malloc(READ_SIZE));
    DiskSender *sender = userdata;
    Batch *batch = &sender->batch;

    for (uint64_t read = 0;
         read < BATCH_READ_MAX && batch->size < BATCH_SIZE_MAX && batch->result == 0 && sender->cursor < sender->size;
         read += READ_SIZE)
        batch->result = read_next(sender, chunk);
}

static void transmit(DiskSender *sender) {
    while (sender->sent_count < sender->queue.count && sender->sent_size < IN_FLIGHT_MAX) {
        Cargo *cargo = sender->queue.items[sender->sent_count];

        if (!sender->channel.send(cargo, sender->channel.userdata))
            return;

        sender->sent_count++;
        sender->sent_size += weigh(cargo);
    }
}

/* Takes `cargo`. */
static void enqueue(DiskSender *sender, Cargo *cargo) {
    if (sender->queue.count == 0)
        sender->receipt_usec = now_monotonic();

    cargo->session = sender->session;
    cargo->sequence = sender->next_sequence++;
    sender->queued_size += weigh(cargo);
    sender->pass_bytes += cargo->data.len;
    vector_push(&sender->queue, cargo);
}

/* The other node syncs after each pass, so that little is left for the pause. */
static void end_pass(DiskSender *sender) {
    sender->is_in_pass = false;
    sender->progress.has_read_all = sender->is_last_pass;
    sender->was_pass_enough = ++sender->passes >= PASSES_MAX || sender->pass_bytes <= CAUGHT_UP_BYTES;
    if (!sender->is_last_pass)
        enqueue(sender, make_cargo(CARGO__KIND__SYNC, 0));
}

static void begin_pass(DiskSender *sender) {
    sender->is_in_pass = true;
    sender->is_last_pass = sender->wants_last_pass;
    sender->cursor = sender->pass_bytes = 0;
}

static void advance(DiskSender *sender);

static void take_batch(void *userdata) {
    DiskSender *sender = userdata;
    Batch batch = TAKE_STRUCT(sender->batch);

    sender->is_reading = false;
    VECTOR_FOREACH(Cargo, cargo, &batch.cargo)
        enqueue(sender, cargo);
    vector_done(&batch.cargo);
    if (sender->is_freed) {
        disk_sender_free(sender);
        return;
    }

    if (batch.result < 0)
        error_format(&sender->progress.failure, batch.result, false, "cannot read its disk: %m");
    else if (sender->cursor == sender->size)
        end_pass(sender);

    advance(sender);
    if (batch.result < 0 || sender->progress.has_read_all)
        sender->channel.on_change(sender->channel.userdata);
}

static void advance(DiskSender *sender) {
    bool needs_pass = !sender->is_in_pass && sender->queue.count == 0 && !sender->progress.has_caught_up;

    transmit(sender);
    if (sender->is_reading || sender->progress.failure.message[0] != '\0')
        return;

    if (sender->wants_last_pass ? !sender->is_last_pass : needs_pass)
        begin_pass(sender);
    if (!sender->is_in_pass || (sender->is_held && !sender->is_last_pass) ||
        sender->queued_size > IN_FLIGHT_MAX + BATCH_SIZE_MAX)
        return;

    sender->is_reading = true;
    worker_submit(sender->channel.worker, read_batch, take_batch, sender);
}

void disk_sender_take_receipt(DiskSender *sender, const Cargo *receipt) {
    DiskProgress *progress = &sender->progress;
    bool had_caught_up = progress->has_caught_up;

    if (receipt->session != sender->session)
        return;

    progress->must_restart |= receipt->kind == CARGO__KIND__UNKNOWN && sender->next_sequence > sender->queue.count;
    while (receipt->kind == CARGO__KIND__RECEIPT && sender->queue.count > 0 &&
           ((const Cargo *)sender->queue.items[0])->sequence < receipt->sequence) {
        _cleanup_message_ Cargo *cargo = sender->queue.items[0];

        vector_remove_at(&sender->queue, 0);
        sender->queued_size -= weigh(cargo);
        sender->sent_size -= sender->sent_count > 0 ? weigh(cargo) : 0;
        sender->sent_count -= sender->sent_count > 0;
        sender->receipt_usec = now_monotonic();
        progress->copied_bytes += cargo->data.len;
        progress->has_caught_up |= cargo->kind == CARGO__KIND__SYNC && sender->was_pass_enough;
    }

    advance(sender);
    if (progress->must_restart || progress->has_caught_up != had_caught_up)
        sender->channel.on_change(sender->channel.userdata);
}

/* Once it has caught up, it keeps up with a pass now and then. */
void disk_sender_tick(DiskSender *sender) {
    usec_t now = now_monotonic();

    if (now < sender->receipt_usec + RESEND_USEC)
        return;

    sender->receipt_usec = now;
    sender->sent_count = sender->sent_size = 0;
    if (!sender->is_in_pass && !sender->is_last_pass && sender->queue.count == 0)
        begin_pass(sender);
    advance(sender);
}

void disk_sender_hold(DiskSender *sender) {
    sender->is_held = true;
}

void disk_sender_finish(DiskSender *sender) {
    if (!TAKE_VALUE(sender->wants_last_pass, true))
        advance(sender);
}

void disk_sender_add_luggage(DiskSender *sender, const Luggage *luggage) {
    Cargo *cargo;

    if (TAKE_VALUE(sender->has_luggage, true))
        return;

    cargo = make_cargo(CARGO__KIND__LUGGAGE, 0);
    cargo->luggage = message_clone(luggage);
    enqueue(sender, cargo);
    transmit(sender);
}

const DiskProgress *disk_sender_progress(const DiskSender *sender) {
    return &sender->progress;
}

int disk_sender_new(const char *path, uint64_t size, const CargoChannel *channel, DiskSender **ret, Error *error) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    DiskSender *sender;

    if (fd < 0)
        return error_set(error, -errno, "cannot read its disk: %m");

    sender = new0(DiskSender);
    *sender = (DiskSender){
        .channel = *channel, .fd = fd, .size = size, .hashes = xcalloc(size / BLOCK_SIZE, sizeof(XXH128_hash_t))};
    randombytes_buf(&sender->session, sizeof(sender->session));
    enqueue(sender, make_cargo(CARGO__KIND__BEGIN, 0));
    begin_pass(sender);
    advance(sender);

    *ret = sender;
    return 0;
}

void disk_sender_free(DiskSender *sender) {
    if (!sender)
        return;

    sender->is_freed = true;
    if (sender->is_reading)
        return;

    messages_done(&sender->queue);
    closep(&sender->fd);
    free(sender->hashes);
    free(sender);
}
