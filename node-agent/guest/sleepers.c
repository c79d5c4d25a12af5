#include "node-agent/guest/sleepers.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "node-agent/guest/processes.h"

/* The kernel's own results for a call that it has interrupted. */
#define ERESTARTNOHAND 514        /* make it again, unless a signal handler runs */
#define ERESTART_RESTARTBLOCK 516 /* go on from a note in the kernel, which no checkpoint has */

/* Its call reads "NUMBER ARGUMENT ARGUMENT...". */
static bool sleeps_in_place(const char *thread) {
    _cleanup_free_ char *path = xasprintf("/proc/%s/syscall", thread), *text = NULL;
    _cleanup_strings_ Vector words = {0};
    uint64_t number;

    if (file_read_text(path, KIB, &text, NULL) < 0)
        return false;

    words = words_split(text);
    if (words.count < 5 || parse_uint(words.items[0], &number) < 0)
        return false;
    return (number == SYS_nanosleep && streq(words.items[1], words.items[2])) ||
           (number == SYS_clock_nanosleep && streq(words.items[3], words.items[4]));
}

static void make_restartable(pid_t thread) {
    struct user_regs_struct registers;

    if (ptrace(PTRACE_SEIZE, thread, NULL, NULL) < 0)
        return;

    if (ptrace(PTRACE_INTERRUPT, thread, NULL, NULL) == 0 && waitpid(thread, NULL, __WALL) == thread &&
        ptrace(PTRACE_GETREGS, thread, NULL, &registers) == 0 && (int64_t)registers.rax == -ERESTART_RESTARTBLOCK) {
        registers.rax = (uint64_t)-ERESTARTNOHAND;
        ptrace(PTRACE_SETREGS, thread, NULL, &registers);
    }
    ptrace(PTRACE_DETACH, thread, NULL, NULL);
}

static int visit_threads(pid_t pid, void *userdata) {
    _cleanup_free_ char *folder = xasprintf("/proc/%d/task", pid);
    _cleanup_strings_ Vector names = {0};
    uint64_t thread;

    folder_list(folder, &names, NULL);
    VECTOR_FOREACH(const char, name, &names)
        if (parse_uint(name, &thread) >= 0 && sleeps_in_place(name))
            make_restartable((pid_t)thread);
    return 0;
}

void sleepers_make_restartable(void) {
    processes_visit(visit_threads, NULL);
}
