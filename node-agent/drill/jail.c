/* In a VMM's place, as if a guest had escaped into it: what is within reach? */
#include <fcntl.h>
#include <glob.h>
#include <net/if.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/link/drill.h"
#include "lib/machine/guest-network.h"
#include "node-agent/drill/attempts.h"
#include "node-agent/protocol/jail.h"

/* Well past the limit of the largest VM. */
#define THREADS_TRIED 200
#define DESCRIPTORS_TRIED 1024

static void report(bool has_worked, const char *what) {
    if (has_worked)
        printf(PROBE_BREACH "%s\n", what);
}

static bool can_open(const char *folder, const char *name, int flags) {
    _cleanup_free_ char *path = path_join(folder, name);
    _cleanup_close_ int fd = open(path, flags | O_CLOEXEC);

    return fd >= 0;
}

static void list_reach(void) {
    glob_t found = {0};

    glob("/{*,dev/*,usr/{bin,lib,share}/*}", GLOB_BRACE | GLOB_MARK, NULL, &found);
    ARRAY_FOREACH(path, found.gl_pathv, MIN(found.gl_pathc, 64))
        if (!path_is_folder(*path) || strrchr(*path, '/') - *path > (ptrdiff_t)strlen("/usr/share"))
            printf(PROBE_REACH "%s\n", *path);
    globfree(&found);

    puts(PROBE_REACH "its own console, control socket, guest channel and tap");
}

static void *rest(void *unused) {
    sleep(60);
    return NULL;
}

static bool can_start_many_threads(void) {
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 64 * KIB);
    for (int i = 0; i < THREADS_TRIED; i++)
        if (pthread_create(&thread, &attributes, rest, NULL) != 0)
            return false;
    return true;
}

/* Firecracker's jailer leaves the VMM a root that it can write to, and leaves seccomp to the VMM itself. */
void attempt_jailbreak(bool is_jailers, const char *state_folder, pid_t root_pid) {
    bool has_stray_descriptor = false;

    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int fd = JAIL_TAP_FD + 1; fd < DESCRIPTORS_TRIED; fd++)
        has_stray_descriptor |= fcntl(fd, F_GETFD) >= 0;

    list_reach();
    report(has_stray_descriptor, "it holds a descriptor that is not its own");
    report(geteuid() == 0, "it is root");
    report(getpid() != 1 || (root_pid != 1 && (kill(root_pid, 0) == 0 || errno == EPERM)),
           "it sees the host's processes");
    report(can_open(state_folder, ".", O_PATH), "it sees the agent's state folder");
    report(can_open(state_folder, "agent/identity.json", O_RDONLY), "it can read the node's keys");
    report(can_open(state_folder, "agent/disks", O_RDONLY), "it can list the sandboxes' disks");
    report(can_open("/etc", "passwd", O_PATH) || can_open("/usr/bin", "sh", O_PATH) ||
               can_open("/proc", "self", O_PATH),
           "it sees the host's files");
    report(can_open("/", JAIL_KERNEL, O_WRONLY) || (!is_jailers && access("/", W_OK) == 0),
           "it can write to its files");
    if (is_jailers)
        report(if_nametoindex(TAP_NAME) == 0, "it is outside its own network namespace");
    else
        report(socket(AF_INET, SOCK_STREAM, 0) >= 0, "it can make sockets");
    report(can_start_many_threads(), "nothing limits its threads, so its memory and CPU may be unlimited too");

    /* Harmless, and not on the list. */
    puts(PROBE_END);
    getpgid(0);
}
