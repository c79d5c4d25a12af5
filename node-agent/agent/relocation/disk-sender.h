/* Sends a sandbox's disk to another node, in passes. The first has all of its data, and each later one what has
 * changed.
 *
 * Neither VMM says which blocks a guest has written, so it keeps a hash of each block that it has sent, and a pass
 * reads them all again. It knows nothing of sockets. Cargo may be lost, and is sent until it has a receipt. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/worker.h"
#include "proto/relocation.pb-c.h"

typedef struct DiskSender DiskSender;

typedef struct CargoChannel {
    Worker *worker;
    bool (*send)(Cargo *cargo, void *userdata); /* which fills in the sandbox and the relocation */
    Callback on_change;                         /* it must not free the sender or the receiver */
    void *userdata;
} CargoChannel;

typedef struct DiskProgress {
    uint64_t copied_bytes;
    bool has_caught_up; /* a pass has had little to send, or more passes would not help */
    bool has_read_all;  /* of the last pass */
    bool must_restart;  /* the other node has forgotten what it was sent */
    Error failure;
} DiskProgress;

int disk_sender_new(const char *path, uint64_t size, const CargoChannel *channel, DiskSender **ret, Error *error);

/* Takes NULL. */
void disk_sender_free(DiskSender *sender);

/* Makes no more passes until the last. */
void disk_sender_hold(DiskSender *sender);

/* Makes the last pass. Nothing writes to the disk any more. */
void disk_sender_finish(DiskSender *sender);

/* Once it has read all. Only the first call counts. */
void disk_sender_add_luggage(DiskSender *sender, const Luggage *luggage);

void disk_sender_take_receipt(DiskSender *sender, const Cargo *receipt);

/* About once a second. */
void disk_sender_tick(DiskSender *sender);

const DiskProgress *disk_sender_progress(const DiskSender *sender);
