#include "kernel-builds/triage/priority.h"

#include "kernel-builds/triage/record-text.h"
#include "lib/base/text.h"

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

/* Where kernelCTF's exploits have turned bugs that read as mere slips of logic or accounting into corruption. */
static const char *const exploited_subsystems[] = {
    "crypto/",
    "io_uring/",
    "kernel/bpf/verifier",
    "net/netfilter/nf_tables",
    "net/netfilter/nft_",
    "net/packet/",
    "net/sched/",
    "net/tls/",
    "net/unix/",
    "net/vmw_vsock/",
    NULL,
};

static bool lists_file_in(const Advisory *advisory, const char *const *subsystems) {
    VECTOR_FOREACH(const char, file, &advisory->files)
        for (const char *const *prefix = subsystems; *prefix; prefix++)
            if (startswith(file, *prefix))
                return true;
    return false;
}

static Assessment escalation(const char *reason) {
    return (Assessment){.priority = PRIORITY_ESCALATION, .reason = reason};
}

static Assessment routine(const char *reason) {
    return (Assessment){.priority = PRIORITY_ROUTINE, .reason = reason};
}

static Assessment assess_scored(const Advisory *advisory) {
    bool is_exposed = lists_file_in(advisory, exposed_subsystems);

    if (strstr(advisory->cvss, "/AV:P"))
        return routine("its CVSS vector needs physical access");
    if (advisory->reach == REACH_HARDWARE && !is_exposed)
        return routine("by the CNA's reasons for its score, it needs a hostile device, firmware or disk image");
    if (advisory->reach == REACH_ROOT && !is_exposed && advisory->bug_class != BUG_CORRUPTION)
        return routine("by the CNA's reasons for its score, only root can reach it");
    if (strstr(advisory->cvss, "/I:H") || strstr(advisory->cvss, "/VI:H"))
        return escalation("its CVSS vector has a high impact on integrity");
    if (advisory->bug_class == BUG_CORRUPTION)
        return escalation("it corrupts memory, whatever its CVSS vector says");
    if (strstr(advisory->cvss, "/I:L") && strstr(advisory->cvss, "/C:H"))
        return escalation("its CVSS vector lets it read the kernel's memory, and write some");
    return routine("its CVSS vector has no high impact on integrity");
}

static Assessment assess_unscored(const Advisory *advisory) {
    if (advisory->defect)
        return escalation("its record cannot be read, so the worst is assumed");
    if (advisory->bug_class == BUG_CORRUPTION)
        return escalation("it is not scored, and it corrupts memory");
    if (advisory->bug_class == BUG_BOUNDS)
        return escalation("it is not scored, and it may write out of bounds");
    if (advisory->bug_class == BUG_LIFETIME && lists_file_in(advisory, exposed_subsystems))
        return escalation("it is not scored, and it is a race or a lifetime bug in code that any user reaches");
    return routine("it is not scored, and its record shows no sign of memory corruption");
}

Assessment advisory_assess(const Advisory *advisory) {
    Assessment assessment = advisory->cvss ? assess_scored(advisory) : assess_unscored(advisory);

    if (assessment.priority == PRIORITY_ROUTINE && lists_file_in(advisory, exploited_subsystems) &&
        !title_is_harmless(advisory->title) && !strstr(text_or(advisory->cvss, ""), "/I:N"))
        assessment = escalation("it is in code where exploits have often made corruption of a slip in logic");
    if (advisory->given_priority > assessment.priority)
        return (Assessment){.priority = advisory->given_priority, .reason = "it was added by hand with this priority"};
    return assessment;
}
