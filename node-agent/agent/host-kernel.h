/* The kernel that this host runs. */
#pragma once

#include "lib/base/clock.h"

typedef struct HostKernel {
    char release[65];
    char version[65];  /* the upstream release behind it, where a distribution tells that */
    usec_t built_usec; /* 0 if it does not say */
} HostKernel;

/* From the release and version that uname() gives, and the text of Ubuntu's /proc/version_signature or "". */
HostKernel host_kernel_identify(const char *release, const char *build, const char *signature);

const HostKernel *host_kernel(void);
