/* A client for QEMU's control socket. The VMM may have been taken over, so what it says is bounded. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"
#include "common/loop.h"
#include "common/vector.h"

typedef struct Qmp {
    int fd;
    Watch watch;
    Buffer incoming;
    Vector queue; /* the first command has been sent */
    int fd_sets;
    Callback on_change;
    void *userdata;

    char version[128]; /* empty until QEMU has greeted */
    bool failed;
    Error error;
} Qmp;

/* Takes `fd`. `on_change` is called when the queue empties or something fails. */
void qmp_open(Qmp *qmp, sd_event *event, int fd, Callback on_change, void *userdata);

/* Puts an open file in the place of a drive's placeholder. Takes `fd`, and closes it once it is sent:
 * QEMU's lock belongs to the open file, and would otherwise outlive QEMU. */
void qmp_attach_drive(Qmp *qmp, const char *drive, int fd, uint64_t size, bool read_only);

bool qmp_is_idle(const Qmp *qmp);
void qmp_close(Qmp *qmp);
