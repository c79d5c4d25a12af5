/* What a VMM finds in its jail. The drives appear there under their own names. */
#pragma once

#define JAIL_KERNEL "/kernel"
#define JAIL_INITRAMFS "/initramfs"
#define JAIL_PLACEHOLDER "/placeholder"
#define JAIL_CONTROL "/control"
#define JAIL_CHANNEL "/channel"

/* Where QEMU finds its two listening sockets, and its tap. */
#define JAIL_CONTROL_FD 3
#define JAIL_CHANNEL_FD 4
#define JAIL_TAP_FD 5

/* The first of the three arguments of refit-drill, when it is in a VMM's place. */
#define PROBE_IN_OWN_JAIL "jail"
#define PROBE_IN_JAILERS_JAIL "jailer"
