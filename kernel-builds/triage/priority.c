#include "kernel-builds/triage/priority.h"

#include <ctype.h>

#include "lib/base/text.h"

/* Words are matched in lower case, with a space for all that is not a letter. */
static const char *const corruption_words[] = {
    "use after free",  "used after free", " uaf",       "double free",          "memory corruption",
    "bounds write",    "bound write",     " oob write", "write of size",        "buffer overflow",
    "heap overflow",   "type confusion",  " dangling ", "privilege escalation", "escalate privilege",
    "arbitrary write", "arbitrary code",  NULL,
};
static const char *const bounds_words[] = {
    "out of bound", " oob ", "overflow", "overrun", "overwrit", " freed ", "after free", NULL,
};
static const char *const mere_read_words[] = {"bounds read", "bound read", " oob read", NULL};
static const char *const lifetime_words[] = {
    " race", "refcount", "reference count", "underflow", " shared ", " in place ", "page cache", NULL,
};

/* Code that any local user reaches, if need be through a user namespace, and that exploits keep coming back to. */
static const char *const exposed_subsystems[] = {
    "crypto/a",
    "fs/eventpoll",
    "fs/overlayfs/",
    "fs/pipe",
    "fs/splice",
    "io_uring/",
    "kernel/bpf/",
    "kernel/events/",
    "kernel/futex",
    "kernel/locking/",
    "kernel/ptrace",
    "kernel/time/",
    "mm/",
    "net/core/",
    "net/ipv4/",
    "net/ipv6/",
    "net/netfilter/",
    "net/packet/",
    "net/rds/",
    "net/rxrpc/",
    "net/sched/",
    "net/tls/",
    "net/unix/",
    "net/vmw_vsock/",
    "net/xdp/",
    "net/xfrm/",
    "security/keys/",
    NULL,
};

static char *plain_words(const char *text) {
    char *words = xcalloc(strlen(text) + 3, 1), *end = words;

    *end++ = ' ';
    for (; *text; text++)
        if (isalpha((unsigned char)*text))
            *end++ = (char)(*text | 0x20);
        else if (end[-1] != ' ')
            *end++ = ' ';
    *end = ' ';
    return words;
}

static bool has_any(const char *words, const char *const *wanted) {
    for (; *wanted; wanted++)
        if (strstr(words, *wanted))
            return true;
    return false;
}

BugClass bug_classify(const char *title, const char *description) {
    _cleanup_free_ char *headline = plain_words(text_or(title, "")), *body = plain_words(text_or(description, ""));

    if (has_any(headline, corruption_words) || has_any(body, corruption_words))
        return BUG_CORRUPTION;
    if (has_any(headline, bounds_words) && !has_any(headline, mere_read_words))
        return BUG_BOUNDS;
    return has_any(headline, lifetime_words) ? BUG_LIFETIME : BUG_OTHER;
}

static bool is_exposed(const Advisory *advisory) {
    VECTOR_FOREACH(const char, file, &advisory->files)
        for (const char *const *prefix = exposed_subsystems; *prefix; prefix++)
            if (startswith(file, *prefix))
                return true;
    return false;
}

static Assessment assess_scored(const Advisory *advisory) {
    if (strstr(advisory->cvss, "/AV:P"))
        return (Assessment){.priority = PRIORITY_ROUTINE, .reason = "its CVSS vector needs physical access"};
    if (strstr(advisory->cvss, "/I:H") || strstr(advisory->cvss, "/VI:H"))
        return (Assessment){.priority = PRIORITY_ESCALATION,
                            .reason = "its CVSS vector has a high impact on integrity"};
    if (advisory->bug_class == BUG_CORRUPTION)
        return (Assessment){.priority = PRIORITY_ESCALATION,
                            .reason = "it corrupts memory, whatever its CVSS vector says"};
    return (Assessment){.priority = PRIORITY_ROUTINE, .reason = "its CVSS vector has no high impact on integrity"};
}

static Assessment assess_unscored(const Advisory *advisory) {
    if (advisory->defect)
        return (Assessment){.priority = PRIORITY_ESCALATION,
                            .reason = "its record cannot be read, so the worst is assumed"};
    if (advisory->bug_class == BUG_CORRUPTION)
        return (Assessment){.priority = PRIORITY_ESCALATION, .reason = "it is not scored, and it corrupts memory"};
    if (advisory->bug_class == BUG_BOUNDS)
        return (Assessment){.priority = PRIORITY_ESCALATION,
                            .reason = "it is not scored, and it may write out of bounds"};
    if (advisory->bug_class == BUG_LIFETIME && is_exposed(advisory))
        return (Assessment){.priority = PRIORITY_ESCALATION,
                            .reason =
                                "it is not scored, and it is a race or a lifetime bug in code that any user reaches"};
    return (Assessment){.priority = PRIORITY_ROUTINE,
                        .reason = "it is not scored, and its record shows no sign of memory corruption"};
}

Assessment advisory_assess(const Advisory *advisory) {
    Assessment assessment = advisory->cvss ? assess_scored(advisory) : assess_unscored(advisory);

    if (advisory->given_priority > assessment.priority)
        return (Assessment){.priority = advisory->given_priority, .reason = "it was added by hand with this priority"};
    return assessment;
}
