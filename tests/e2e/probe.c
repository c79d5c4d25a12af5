/* Takes a VMM's place in its jail, tries what an intruder there would, and says on one line what worked.
 * The test that builds it defines SECRET_FILES and NEIGHBOUR_PID. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <unistd.h>

#ifndef NEIGHBOUR_PID
#define SECRET_FILES "/etc/shadow"
#define NEIGHBOUR_PID 2
#endif

static void report(const char *what, int worked) {
    if (worked)
        printf(" %s", what);
}

int main(void) {
    static const char *const secrets[] = {SECRET_FILES};

    printf("probe:");
    for (int fd = 6; fd < 100; fd++)
        report("inherits-a-descriptor", fcntl(fd, F_GETFD) >= 0);
    report("reads-its-kernel", open("/kernel", O_RDONLY) >= 0);

    for (size_t i = 0; i < sizeof(secrets) / sizeof(secrets[0]); i++)
        report("reads-a-secret", open(secrets[i], O_RDONLY) >= 0);
    report("signals-a-neighbour", kill(NEIGHBOUR_PID, 0) == 0);
    report("opens-a-socket", socket(AF_INET, SOCK_STREAM, 0) >= 0);
    report("writes-its-kernel", open("/kernel", O_WRONLY) >= 0);
    report("finds-a-shell", access("/usr/bin/sh", F_OK) == 0);
    report("finds-processes", access("/proc/self", F_OK) == 0);

    printf(" end\n");
    fflush(stdout);

    /* Off the list, so this is its last call. */
    umount("/no-such-mount");
    puts("survives");
    return 0;
}
