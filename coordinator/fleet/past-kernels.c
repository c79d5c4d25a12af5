#include "coordinator/fleet/past-kernels.h"

#include <inttypes.h>

#include "lib/base/text.h"

static void append(PastKernels *past, const char *digest, usec_t since) {
    PastKernel *last;

    if (past->count == PAST_KERNELS_MAX)
        memmove(past->items, past->items + 1, --past->count * sizeof(PastKernel));

    last = &past->items[past->count++];
    STRING_COPY(last->digest, digest);
    last->since_usec = since;
}

PastKernels past_kernels_of(const Sandbox *sandbox) {
    _cleanup_free_ char *text = xstrdup(sandbox->reported.past_kernels);
    PastKernels past = {0};
    uint64_t minute;

    for (char *rest = text, *entry; (entry = strsep(&rest, ","));)
        if (parse_uint(strsep(&entry, " "), &minute) >= 0 && entry)
            append(&past, entry, minute * USEC_PER_MINUTE);

    /* An adopted sandbox came with a kernel, and so did one from a release that kept no such list. */
    if (past.count == 0 && !isempty(sandbox->order.last_kernel))
        append(&past, sandbox->order.last_kernel, 0);
    return past;
}

char *past_kernels_extend(const Sandbox *sandbox, const char *kernel, usec_t now) {
    PastKernels past = past_kernels_of(sandbox);
    _cleanup_strings_ Vector entries = {0};

    if (past.count > 0 && startswith(kernel, past.items[past.count - 1].digest))
        return NULL;

    append(&past, kernel, now);
    ARRAY_FOREACH(item, past.items, past.count)
        vector_push(&entries, xasprintf("%" PRIu64 " %s", item->since_usec / USEC_PER_MINUTE, item->digest));
    return strings_join(&entries, ",");
}
