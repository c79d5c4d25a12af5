/* The guest's network, and keeping it still for CRIU. */
#pragma once

#include <stdbool.h>

#include "lib/base/error.h"

int network_raise(Error *error);

/* Until network_resume(), no packet moves. Otherwise a connection would change while it is saved, or one end would be
 * reset before the other is restored. The network card stays up for a restore, whose sockets need its route. */
void network_hush(bool is_for_restore);
void network_resume(void);

/* The gateway's ends of the sandbox's connections stayed with the old VM. Each would hang until it next wrote. */
void network_reset_outbound(void);

/* Whether it has an address or a device that a fresh boot would lack. A checkpoint holds neither. */
bool network_was_changed(void);
