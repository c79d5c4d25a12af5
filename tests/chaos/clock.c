/* Preloaded into a daemon, this shifts its wall clock by the seconds in the file that CHAOS_CLOCK names.
 *
 * The file is mapped once, because the gateway's filter would kill a library that opened it for each reading. */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static const volatile int64_t *shift_sec;

__attribute__((constructor)) static void map_shift(void) {
    const char *path = getenv("CHAOS_CLOCK");
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;

    shift_sec = mmap(NULL, sizeof(int64_t), PROT_READ, MAP_SHARED, fd, 0);
    if (shift_sec == MAP_FAILED)
        abort();
    close(fd);
}

int clock_gettime(clockid_t clock_id, struct timespec *tp) {
    long r = syscall(SYS_clock_gettime, clock_id, tp);

    if (r == 0 && shift_sec && (clock_id == CLOCK_REALTIME || clock_id == CLOCK_REALTIME_COARSE))
        tp->tv_sec += *shift_sec;
    return (int)r;
}

int gettimeofday(struct timeval *tv, void *tz) {
    struct timespec now = {0};

    clock_gettime(CLOCK_REALTIME, &now);
    *tv = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
    return 0;
}

time_t time(time_t *timer) {
    struct timespec now = {0};

    clock_gettime(CLOCK_REALTIME, &now);
    if (timer)
        *timer = now.tv_sec;
    return now.tv_sec;
}
