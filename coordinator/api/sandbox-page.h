/* One page of a list that may have a million sandboxes. It walks the fleet's index by name, and sorts only a page. */
#pragma once

#include "coordinator/api/request.h"

typedef struct SandboxSearch {
    const Tenant *tenant;                                      /* NULL for all */
    uint64_t marks;                                            /* that all which are wanted have; see model/marks.h */
    bool (*is_wanted)(const Sandbox *sandbox, void *userdata); /* NULL for any */
    void *userdata;
} SandboxSearch;

/* The route takes PAGING, "order", and "count", which fills in the reply's "total". */
int request_reply_sandboxes(Request *request, const SandboxSearch *search);
