#include "node-agent/agent/host-kernel.h"

#include <sys/utsname.h>
#include <time.h>

#include "lib/base/file.h"
#include "lib/base/text.h"

/* It ends the text: "(2026-03-06)" on Debian, and elsewhere as date(1) prints it. The day is enough. */
static usec_t find_build_day(const char *build) {
    static const char *const formats[] = {"(%Y-%m-%d)", "%a %b %d %H:%M:%S %Z %Y"};

    for (const char *word = build; (word = strchr(word, ' '));) {
        word++;
        ARRAY_FOREACH(format, formats, ELEMENTSOF(formats)) {
            struct tm day = {0};

            if (strptime(word, *format, &day)) {
                day.tm_hour = day.tm_min = day.tm_sec = 0;
                return (usec_t)MAX(timegm(&day), 0) * USEC_PER_SEC;
            }
        }
    }
    return 0;
}

HostKernel host_kernel_identify(const char *release, const char *build, const char *signature) {
    const char *debian = strstr(build, " Debian "), *ubuntu = strrchr(signature, ' ');
    HostKernel kernel = {.built_usec = find_build_day(build)};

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
