#include "node-agent/agent/vmm/driver.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "lib/base/text.h"

void vmm_fail(Vmm *vmm, const char *reason) {
    vmm->is_idle = false;
    if (!TAKE_VALUE(vmm->has_failed, true))
        error_format(&vmm->error, -EIO, false, "%s", reason);
}

int vmm_find_socket(Vmm *vmm, RootVerb verb, Error *error) {
    Fds fds = {0};
    int r;

    r = root_call(vmm->root_fd, &(RootRequest){.verb = verb, .vm = vmm->id}, NULL, NULL, &fds, error);
    if (r < 0)
        return r;

    return fds.items[0];
}

char *vmm_socket_path(int socket_file) {
    return xasprintf("/proc/self/fd/%d", socket_file);
}

int vmm_connect(Vmm *vmm, RootVerb verb, Error *error) {
    _cleanup_close_ int file = vmm_find_socket(vmm, verb, error);
    _cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    _cleanup_free_ char *path = vmm_socket_path(file);
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    if (file < 0)
        return file;

    STRING_COPY(address.sun_path, path);
    if (fd < 0 || connect(fd, &address, sizeof(address)) < 0)
        return error_set(error, -errno, "cannot connect to the VMM: %m");
    return TAKE_FD(fd);
}
