/* The files that tell the sandbox who and where it is: its name, its resolver, and its decoy credential. */
#pragma once

#include <stdbool.h>

#include "proto/guest.pb-c.h"

#define HOSTNAME_PATH "/etc/hostname"
#define RESOLVER_PATH "/etc/resolv.conf"

/* True if that makes it another sandbox than it was. */
bool identity_take(const GuestOrder *order);

/* The one line of /etc/hosts that is Refit's. */
const char *identity_hosts_line(void);
