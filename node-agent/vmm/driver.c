#include "node-agent/vmm/driver.h"

void vmm_fail(Vmm *vmm, const char *reason) {
    vmm->is_idle = false;
    if (!TAKE_VALUE(vmm->has_failed, true))
        error_format(&vmm->error, -EIO, false, "%s", reason);
}

int vmm_connect(Vmm *vmm, MonitorVerb verb, Error *error) {
    Fds fds = {0};
    int r = monitor_call(vmm->monitor_fd, &(MonitorRequest){.verb = verb, .vm = vmm->id}, NULL, NULL, &fds, error);

    return r < 0 ? r : fds.items[0];
}
