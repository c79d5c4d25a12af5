#include "lib/base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#define HELPERS_MAX 3

typedef struct Work {
    size_t count;
    void (*run)(size_t index, void *userdata);
    void *userdata;
    atomic_size_t next;
} Work;

static void *take_turns(void *userdata) {
    Work *work = userdata;

    for (size_t index; (index = work->next++) < work->count;)
        work->run(index, work->userdata);
    return NULL;
}

void parallel_for(size_t count, void (*run)(size_t index, void *userdata), void *userdata) {
    Work work = {.count = count, .run = run, .userdata = userdata};
    pthread_t helpers[HELPERS_MAX];
    int wanted = 0, started = 0;
    cpu_set_t cores;

    if (sched_getaffinity(0, sizeof(cores), &cores) == 0)
        wanted = MIN(CPU_COUNT(&cores) - 1, HELPERS_MAX);
    while (started < wanted && pthread_create(&helpers[started], NULL, take_turns, &work) == 0)
        started++;

    take_turns(&work);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
}
