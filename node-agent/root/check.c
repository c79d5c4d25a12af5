#include "node-agent/root/check.h"

#include <sched.h>

#include "lib/base/text.h"
#include "node-agent/protocol/root.h"
#include "node-agent/root/cgroup.h"
#include "node-agent/root/network.h"

static int check_tap(Error *error) {
    _cleanup_close_ int fd = network_open_tap();

    if (fd < 0)
        return error_set(error, fd, "/dev/net/tun makes no taps");
    return 0;
}

int check_host(const char *name, Error *error) {
    static const struct {
        const char *name;
        bool needs_namespace; /* so that the host's own network is not touched */
        int (*run)(Error *error);
    } checks[] = {
        {.name = ROOT_CHECK_CGROUPS, .run = cgroup_prepare},
        {.name = ROOT_CHECK_NAMESPACE, .needs_namespace = true},
        {.name = ROOT_CHECK_TAP, .needs_namespace = true, .run = check_tap},
        {.name = ROOT_CHECK_RULES, .needs_namespace = true, .run = network_load_rules},
    };

    ARRAY_FOREACH(check, checks, ELEMENTSOF(checks)) {
        if (!streq(check->name, name))
            continue;

        if (check->needs_namespace && unshare(CLONE_NEWNET) < 0)
            return error_set(error, -errno, "cannot make a network namespace: %m");
        return check->run ? check->run(error) : 0;
    }

    return error_set(error, -EINVAL, "there is no check named %s", name);
}
