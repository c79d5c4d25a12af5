/* A whole filesystem as a tar, with its owners, devices, hard links and attributes. Only sockets are left out. */
#pragma once

#include "lib/base/archive.h"

/* What is to be hidden is never longer than this. */
#define CENSORED_SIZE_MAX (4 * KIB)

typedef struct Censor {
    bool (*leaves_out)(ArchiveEntry *entry);
    void (*overwrite)(char *data, size_t size); /* sees the files' contents in pieces that overlap */
} Censor;

/* Of the working folder. `censor` may be NULL. */
int whole_tar_write(int fd, const Censor *censor, Error *error);

/* Stands in for tar(1), as CRIU runs that to save and to restore a tmpfs. It compresses nothing. */
int whole_tar_main(int argc, char **argv);
