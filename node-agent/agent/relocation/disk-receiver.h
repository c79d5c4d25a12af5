/* Writes the disk that another node sends, into a partial file. The sender may be hostile. */
#pragma once

#include "node-agent/agent/relocation/disk-sender.h"

typedef struct DiskReceiver DiskReceiver;

/* The channel's worker has one thread. */
int disk_receiver_new(const char *disk, uint64_t size, const CargoChannel *channel, DiskReceiver **ret, Error *error);

/* Removes the file, unless that has been renamed. Takes NULL. */
void disk_receiver_free(DiskReceiver *receiver);

/* Takes `cargo`. */
void disk_receiver_take(DiskReceiver *receiver, Cargo *cargo);

/* NULL until all of the disk is written. Nothing changes the file after that. */
const Luggage *disk_receiver_luggage(const DiskReceiver *receiver);

const char *disk_receiver_path(const DiskReceiver *receiver);

/* "" unless it has failed. */
const char *disk_receiver_failure(const DiskReceiver *receiver);
