/* What a source says of its own fixes, as a bundle's list of them. A log that cannot be had closes no CVE, which is
 * safe, so it fails no build. */
#pragma once

#include "kernel-builds/builder/source.h"

/* A feed that is further behind than this is reported as stale. */
#define RELEASE_LOGS_MAX 30

/* From kernel.org's ChangeLog files, for a tarball of this version: from the mirror, or else from beside it. */
char *list_release_fixes(const SourceRequest *request, KernelVersion version);
