#include "node-agent/agent/host-kernel.h"

#include <sys/utsname.h>

#include "lib/base/file.h"
#include "lib/base/text.h"

HostKernel host_kernel_identify(const char *release, const char *build, const char *signature) {
    const char *debian = strstr(build, " Debian "), *ubuntu = strrchr(signature, ' ');
    HostKernel kernel;

    STRING_COPY(kernel.release, release);
    if (debian)
        STRING_COPY(kernel.version, debian + strlen(" Debian "));
    else if (ubuntu)
        STRING_COPY(kernel.version, ubuntu + 1);
    else
        STRING_COPY(kernel.version, release);
    kernel.version[strspn(kernel.version, "0123456789.")] = '\0';
    return kernel;
}

const HostKernel *host_kernel(void) {
    static HostKernel kernel;
    _cleanup_free_ char *signature = NULL;
    struct utsname names;

    if (isempty(kernel.release) && uname(&names) == 0) {
        file_read_text("/proc/version_signature", KIB, &signature, NULL);
        kernel = host_kernel_identify(names.release, names.version, text_or(signature, ""));
    }
    return &kernel;
}
