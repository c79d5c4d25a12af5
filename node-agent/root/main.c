/* refit-root: the agent's root half. It starts, finds and kills jailed VMMs, gives them networks, and starts the
 * gateway. It reads nothing that came from the network or a guest, and links no library that could.
 *
 * refit-agent reads the configuration, forks, and replaces the parent with this program. So this is the service's main
 * process: it passes a stop on to the agent, and exits with the agent's status. */
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/program.h"
#include "lib/base/text.h"
#include "node-agent/root/cgroup.h"
#include "node-agent/root/check.h"
#include "node-agent/root/requests.h"

static RootConfig config;
static volatile sig_atomic_t agent_status = -1;

static void on_signal(int number) {
    int saved = errno, status;

    if (number != SIGCHLD && agent_status < 0)
        kill(config.agent_pid, SIGTERM);

    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        if (pid == config.agent_pid)
            agent_status = WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;

    errno = saved;
}

static void handle_signals(void) {
    static const int signals[] = {SIGTERM, SIGINT, SIGCHLD};
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};

    signal(SIGPIPE, SIG_IGN);
    sigfillset(&action.sa_mask);
    ARRAY_FOREACH(number, signals, ELEMENTSOF(signals))
        sigaction(*number, &action, NULL);
}

static int wait_for_agent(void) {
    while (agent_status < 0) {
        raise(SIGCHLD);
        sleep_usec(USEC_PER_MSEC);
    }
    return agent_status;
}

/* Returns the agent's exit status. */
static int serve(Error *error) {
    int r;

    if (read(STDIN_FILENO, &config, sizeof(config)) != sizeof(config) || config.agent_pid <= 0)
        return error_set(error, -EBADMSG, ROOT_PROGRAM " must be started by a refit-agent of the same version");

    handle_signals();

    if (config.cgroups) {
        r = cgroup_prepare(error);
        if (r < 0)
            return r;
    }

    /* The agent does nothing until this byte arrives. */
    r = write_all(config.agent_fd, "", 1);
    while (r >= 0)
        r = requests_serve_one(&config);

    /* Only an agent that was taken over sends something other than a request. */
    if (r == -EBADMSG)
        kill(config.agent_pid, SIGKILL);

    return wait_for_agent();
}

int main(int argc, char **argv) {
    Error error;
    int r;

    if (argc == 2 && streq(argv[1], ROOT_SERVE_ARGUMENT)) {
        log_as_daemon();
        r = serve(&error);
        if (r < 0)
            log_error("%s", error.message);
    } else if (argc == 3 && streq(argv[1], ROOT_CHECK_ARGUMENT)) {
        r = check_host(argv[2], &error);
        if (r < 0)
            fprintf(stderr, "%s\n", error.message);
    } else {
        fputs(ROOT_PROGRAM " " REFIT_VERSION " jails the sandboxes' VMs; refit-agent starts it.\n", stderr);
        r = EXIT_USAGE;
    }

    _exit(r < 0 ? EXIT_FAILURE : r);
}
