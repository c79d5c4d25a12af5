#include "node-agent/agent/sandbox/space.h"

#include "lib/base/host.h"
#include "node-agent/agent/sandbox/disk.h"
#include "node-agent/agent/sandbox/sandbox.h"

/* Each change is a report, and the free space never stands still. */
#define STEP_MIB 64

void space_measure(Host *host, const Map *sandboxes) {
    uint64_t room = filesystem_room("."), promised = 0, mib;

    if (host->config->disk_bytes > 0) {
        host->disk_mib = host->config->disk_bytes / MIB;
        host->cache.lacks_room = room == 0;
        return;
    }

    MAP_FOREACH(const Sandbox, sandbox, sandboxes)
        if (sandbox->journal.phase != PHASE_REMOVED) {
            room += disk_taken_bytes(sandbox->journal.spec.id.hex);
            promised += sandbox->journal.spec.machine.disk_mib * MIB;
        }

    /* 0 would say that this agent does not count disks. */
    mib = room / MIB;
    if (mib < host->disk_mib || mib > host->disk_mib + 2 * STEP_MIB || host->disk_mib == 0)
        host->disk_mib = MAX(mib - MIN(mib / 16, STEP_MIB), 1);
    host->cache.lacks_room = promised > room;
}
