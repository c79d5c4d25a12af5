/* How much room the node has for its sandboxes' disks.
 *
 * A disk takes room only as it is written. So the node offers what is free now and what the disks have taken already,
 * less a reserve for its own journals and kernels. Placement keeps the disks' full sizes within that. */
#pragma once

#include "node-agent/agent/sandbox/host.h"

/* Sets the host's `disk_mib`, and whether its cache has room for more images. `sandboxes` are all that it has. */
void space_measure(Host *host, const Map *sandboxes);
