/* Connections whose peers have not shown a key or a token yet.
 *
 * They are few and short-lived, however slowly they send. When there are too many, the address with the most loses its
 * oldest. So a flood pushes out its own connections first, and a newcomer always gets its turn. */
#pragma once

#include "lib/base/clock.h"

#define STRANGER_PATIENCE_USEC (30 * USEC_PER_SEC)
#define STRANGER_ORIGINS 4096

typedef struct Stranger {
    int fd;
    uint16_t origin;
    uint64_t cookie;
    usec_t since_usec;
} Stranger;

typedef struct Strangers {
    Stranger *all; /* the oldest first */
    size_t count;
    uint32_t by_origin[STRANGER_ORIGINS];
} Strangers;

/* The descriptor stays its owner's, which sees the connection end if it is dropped here. */
void strangers_add(Strangers *strangers, int fd, size_t limit);

/* It has closed, or is a stranger no more. Takes one that is not among them. */
void strangers_forget(Strangers *strangers, int fd);

void strangers_drop_late(Strangers *strangers);
void strangers_done(Strangers *strangers);

/* A hash of its peer's address, below STRANGER_ORIGINS. */
uint16_t socket_origin(int fd);
