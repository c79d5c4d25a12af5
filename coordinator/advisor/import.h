/* Taking in the decisions of an OpenVEX document. */
#pragma once

#include "coordinator/access/call.h"
#include "coordinator/advisor/advisor.h"

/* They are made on the evidence of `kernel`. The outcome is a JSON object with the CVEs that were "decided", and
 * "warnings". The file must outlast the call. */
int decisions_import(Fleet *fleet, Advisor *advisor, const char *path, const Kernel *kernel, PendingCall *call);
