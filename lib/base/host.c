#include "lib/base/host.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

const char *host_boot_id(void) {
    static char id[40];
    _cleanup_free_ char *text = NULL;
    Error error;

    if (!isempty(id))
        return id;

    if (file_read_text("/proc/sys/kernel/random/boot_id", KIB, &text, &error) < 0) {
        log_error("%s", error.message);
        exit(EXIT_FAILURE);
    }
    STRING_COPY(id, text_strip(text));
    return id;
}

HostKernel host_kernel_identify(const char *release, const char *build, const char *signature) {
    const char *debian = strstr(build, " Debian "), *ubuntu = strrchr(signature, ' ');
    HostKernel kernel;

    STRING_COPY(kernel.release, release);
    STRING_COPY(kernel.version, debian ? debian + strlen(" Debian ") : ubuntu ? ubuntu + 1 : release);
    kernel.version[strspn(kernel.version, "0123456789.")] = '\0';
    return kernel;
}

const HostKernel *host_kernel(void) {
    static HostKernel kernel;
    _cleanup_free_ char *signature = NULL;
    struct utsname names;

    if (isempty(kernel.release) && uname(&names) == 0) {
        file_read_text("/proc/version_signature", KIB, &signature, NULL);
        kernel = host_kernel_identify(names.release, names.version, signature ?: "");
    }
    return &kernel;
}

size_t host_cores(void) {
    static _Atomic size_t cores;

    if (cores == 0)
        cores = (size_t)sysconf(_SC_NPROCESSORS_ONLN);
    return cores;
}
