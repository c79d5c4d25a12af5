#include "lib/base/worker.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "lib/base/log.h"
#include "lib/base/vector.h"

typedef struct Job {
    Callback run, done;
    void *userdata;
} Job;

struct Worker {
    pthread_t *threads;
    size_t thread_count;
    int finished_fd;
    Watch finished_watch;

    pthread_mutex_t lock; /* covers what follows */
    pthread_cond_t wakeup;
    Vector queued, finished;
    bool stopping;
};

static void *work(void *userdata) {
    Worker *worker = userdata;

    pthread_mutex_lock(&worker->lock);
    while (!worker->stopping || worker->queued.count > 0) {
        Job *job;

        if (worker->queued.count == 0) {
            pthread_cond_wait(&worker->wakeup, &worker->lock);
            continue;
        }

        job = worker->queued.items[0];
        vector_remove_at(&worker->queued, 0);

        pthread_mutex_unlock(&worker->lock);
        job->run(job->userdata);
        pthread_mutex_lock(&worker->lock);

        vector_push(&worker->finished, job);
        eventfd_write(worker->finished_fd, 1);
    }
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

static void on_finished(void *userdata) {
    _cleanup_vector_ Vector finished = {0};
    Worker *worker = userdata;

    eventfd_read(worker->finished_fd, &(eventfd_t){0});
    pthread_mutex_lock(&worker->lock);
    finished = TAKE_STRUCT(worker->finished);
    pthread_mutex_unlock(&worker->lock);

    VECTOR_FOREACH(Job, job, &finished) {
        job->done(job->userdata);
        free(job);
    }
}

Worker *worker_new(sd_event *event, size_t threads) {
    Worker *worker = new0(Worker);

    *worker = (Worker){
        .threads = xcalloc(threads, sizeof(pthread_t)),
        .finished_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .wakeup = PTHREAD_COND_INITIALIZER,
    };
    watch_fd(&worker->finished_watch, event, worker->finished_fd, on_finished, worker);

    for (; worker->thread_count < threads; worker->thread_count++)
        if (pthread_create(&worker->threads[worker->thread_count], NULL, work, worker) != 0) {
            log_error("cannot start a thread");
            exit(EXIT_FAILURE);
        }
    return worker;
}

void worker_submit(Worker *worker, Callback run, Callback done, void *job) {
    pthread_mutex_lock(&worker->lock);
    vector_push(&worker->queued, xmemdup(&(Job){.run = run, .done = done, .userdata = job}, sizeof(Job)));
    pthread_cond_signal(&worker->wakeup);
    pthread_mutex_unlock(&worker->lock);
}

void worker_free(Worker *worker) {
    if (!worker)
        return;

    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_cond_broadcast(&worker->wakeup);
    pthread_mutex_unlock(&worker->lock);

    for (size_t i = 0; i < worker->thread_count; i++)
        pthread_join(worker->threads[i], NULL);

    VECTOR_FOREACH(Job, job, &worker->finished)
        free(job);
    vector_done(&worker->finished);
    vector_done(&worker->queued);
    watch_stop(&worker->finished_watch);
    closep(&worker->finished_fd);
    free(worker->threads);
    free(worker);
}
