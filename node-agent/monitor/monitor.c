#include "node-agent/monitor/monitor.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/link/link.h"
#include "node-agent/monitor/cgroup.h"
#include "node-agent/monitor/gateway.h"
#include "node-agent/monitor/keeper.h"
#include "node-agent/monitor/launch.h"
#include "node-agent/monitor/network.h"
#include "node-agent/monitor/privilege.h"
#include "node-agent/monitor/request.h"
#include "node-agent/monitor/vm-record.h"

/* The monitor works inside the state folder, which keeps socket paths short. */
#define VMS "vms"

/* What a VMM needs beyond its guest's share. Emulation keeps the code that it has translated. */
#define OVERHEAD_MIB 128
#define EMULATION_OVERHEAD_MIB 384
#define OVERHEAD_CPU_PERCENT 50
#define OVERHEAD_THREADS 96

#define FREEZE_CHECKS 20

typedef struct Call {
    const AgentConfig *config;
    MonitorRequest request;
    Fds fds;
    char folder[sizeof(VMS "/") + ID_LENGTH];

    MonitorReply reply;
    Fds reply_fds;
} Call;

static pid_t agent_pid;
static volatile sig_atomic_t agent_status = -1;

static void call_done(Call *call) {
    fds_done(&call->fds);
    fds_done(&call->reply_fds);
}

/* Both ends open the pipe for writing too, so that neither ever sees the other one missing. */
static int open_console(const char *folder, Error *error) {
    _cleanup_free_ char *path = path_join(folder, "console");
    int fd = mkfifo(path, 0600) < 0 && errno != EEXIST ? -1 : open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);

    return fd < 0 ? error_set(error, -errno, "cannot open the VMM's console: %m") : fd;
}

static int open_process(Call *call) {
    VmRecord record;
    int r = vm_record_read(call->folder, &record, &call->reply.error);

    return r < 0 ? r : vm_record_open_process(&record, &call->reply.error);
}

static int keep_handle(Call *call, int fd) {
    if (fd >= 0)
        call->reply_fds.items[call->reply_fds.count++] = fd;
    return MIN(fd, 0);
}

static int open_vm(Call *call) {
    Error *error = &call->reply.error;
    int r;

    r = keep_handle(call, open_process(call));
    if (r >= 0)
        r = keep_handle(call, open_console(call->folder, error));
    return r < 0 ? r : (int)launch_kind(call->folder);
}

static int find_control(Call *call) {
    return keep_handle(call, launch_find_socket(call->folder, JAIL_CONTROL, call->config->uid, &call->reply.error));
}

static int find_channel(Call *call) {
    return keep_handle(call, launch_find_socket(call->folder, JAIL_CHANNEL, call->config->uid, &call->reply.error));
}

static int choose_uid(const AgentConfig *config, uid_t *ret, Error *error) {
    _cleanup_strings_ Vector ids = {0};
    bool taken[VMM_UIDS] = {0};
    int r;

    r = folder_list(VMS, &ids, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(const char, id, &ids) {
        _cleanup_free_ char *folder = path_join(VMS, id);
        VmRecord record;

        r = vm_record_read(folder, &record, error);
        if (r < 0 && r != -ESRCH)
            return r;
        if (r >= 0 && record.uid - config->first_vmm_uid < VMM_UIDS)
            taken[record.uid - config->first_vmm_uid] = true;
    }

    for (size_t slot = 0; slot < VMM_UIDS; slot++)
        if (!taken[slot]) {
            *ret = (uid_t)(config->first_vmm_uid + slot);
            return 0;
        }
    return error_set(error, -EUSERS, "all %d uids for VMMs are in use", VMM_UIDS);
}

static bool has_two_files_of_the_agent(const Call *call) {
    struct stat status;

    ARRAY_FOREACH(fd, call->fds.items, call->fds.count)
        if (fstat(*fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_uid != call->config->uid)
            return false;
    return call->fds.count == 2;
}

static Limits choose_limits(const MonitorRequest *request) {
    uint64_t overhead_mib = (request->emulated ? EMULATION_OVERHEAD_MIB : OVERHEAD_MIB) + request->memory_mib / 64;

    return (Limits){(request->memory_mib + overhead_mib) * MIB, 100 * request->cpus + OVERHEAD_CPU_PERCENT,
                    request->cpus + OVERHEAD_THREADS};
}

static int launch(Call *call, uid_t uid) {
    Error *error = &call->reply.error;
    _cleanup_close_ int console = open_console(call->folder, error), release = -1;
    Launch vmm = {call->config, &call->request, call->folder, uid, call->fds.items[0], call->fds.items[1], console};
    Limits limits = choose_limits(&call->request);
    int r = MIN(console, 0), kind = 0;
    pid_t pid;

    if (r >= 0)
        r = launch_spawn(&vmm, &pid, &release, error);
    if (r >= 0)
        r = vm_record_write(call->folder, pid, uid, error);
    if (r >= 0 && call->config->cgroups)
        r = cgroup_confine(call->folder, pid, &limits, error);
    if (r >= 0)
        r = kind = open_vm(call);
    if (r >= 0)
        r = network_make_tap(call->reply_fds.items[HANDLE_PROCESS], uid, error);
    if (r < 0)
        return r;

    /* The tap is down until its rules are in, so the VMM need not wait for them. */
    if (write_all(release, "", 1) < 0)
        return error_set(error, -ESRCH, "the VMM ended before it started");

    r = network_raise(call->reply_fds.items[HANDLE_PROCESS], error);
    if (r < 0 && r != -ESRCH)
        pidfd_send_signal(call->reply_fds.items[HANDLE_PROCESS], SIGKILL, NULL, 0);
    return r < 0 && r != -ESRCH ? r : kind;
}

static int start_vm(Call *call) {
    const MonitorRequest *request = &call->request;
    Error *error = &call->reply.error;
    uid_t uid;
    int r;

    if (!has_two_files_of_the_agent(call))
        return error_set(error, -EINVAL, "a VM needs a kernel and an initramfs that belong to the agent");
    if (request->cpus < 1 || request->cpus > SANDBOX_CPUS_MAX || request->memory_mib < SANDBOX_MEMORY_MIB_MIN ||
        request->memory_mib > SANDBOX_MEMORY_MIB_MAX)
        return error_set(error, -EINVAL, "a VM's size is out of range");

    r = choose_uid(call->config, &uid, error);
    if (r < 0)
        return r;
    if (mkdir(call->folder, 0700) < 0)
        return error_set(error, -errno, "cannot make the folder %s: %m", call->folder);

    return launch(call, uid);
}

static int give_drives(Call *call) {
    Error *error = &call->reply.error;
    VmRecord record;
    int r;

    if (!has_two_files_of_the_agent(call))
        return error_set(error, -EINVAL, "a VM needs an image and a disk that belong to the agent");

    r = vm_record_read(call->folder, &record, error);
    return r < 0 ? r : launch_give_drives(call->folder, record.uid, call->fds.items[0], call->fds.items[1], error);
}

static int listen_for_vm(Call *call) {
    _cleanup_close_ int process = open_process(call);

    return process < 0 ? process : network_listen(process, &call->reply_fds, &call->reply.error);
}

static int repair_network(Call *call) {
    _cleanup_close_ int process = open_process(call);

    return process < 0 ? process : network_repair(process, &call->reply.error);
}

static int start_gateway(Call *call) {
    return keep_handle(call,
                       gateway_spawn(call->config, call->request.verb == MONITOR_START_BROKER, &call->reply.error));
}

static int kill_vm(Call *call) {
    _cleanup_close_ int process = open_process(call);

    if (process >= 0 && pidfd_send_signal(process, SIGKILL, NULL, 0) < 0 && errno != ESRCH)
        return error_set(&call->reply.error, -errno, "cannot kill the VMM: %m");
    return process == -ESRCH ? 0 : MIN(process, 0);
}

/* A VMM that was taken over might arrange to be woken from a stop, and cannot where its cgroup can be frozen too. */
static int freeze_vm(Call *call) {
    _cleanup_close_ int process = open_process(call);
    VmRecord record;

    if (process < 0 || vm_record_read(call->folder, &record, &call->reply.error) < 0)
        return MIN(process, -EIO);
    if (pidfd_send_signal(process, SIGSTOP, NULL, 0) < 0)
        return error_set(&call->reply.error, -errno, "cannot stop the VMM: %m");

    for (int i = 0; i < FREEZE_CHECKS; i++) {
        if (vm_record_is_stopped(&record))
            return cgroup_freeze(call->folder, &call->reply.error) ?: 1;
        sleep_usec(USEC_PER_MSEC / 2);
    }
    return 0;
}

static int explain_end(Call *call) {
    VmRecord record;
    int r = vm_record_read(call->folder, &record, &call->reply.error);

    return r < 0 ? r : keeper_saw_filter_kill(call->folder, &record);
}

static int forget_vm(Call *call) {
    _cleanup_close_ int process = open_process(call);

    if (process >= 0)
        return error_set(&call->reply.error, -EBUSY, "the VMM still runs");
    if (process != -ESRCH)
        return process;
    return cgroup_remove(call->folder, &call->reply.error) ?: path_remove(call->folder, &call->reply.error);
}

static int next_vm(Call *call) {
    _cleanup_strings_ Vector ids = {0};
    int r;

    r = folder_list(VMS, &ids, &call->reply.error);
    if (r < 0)
        return r == -ENOENT ? -EIO : r;

    VECTOR_FOREACH(const char, id, &ids)
        if (id_is_valid(id) && strcmp(id, call->request.vm.hex) > 0) {
            STRING_COPY(call->reply.vm.hex, id);
            return 0;
        }
    return -ENOENT;
}

static int (*const handlers[MONITOR_VERB_COUNT])(Call *call) = {
    [MONITOR_START_VM] = start_vm,
    [MONITOR_OPEN_VM] = open_vm,
    [MONITOR_FIND_CONTROL] = find_control,
    [MONITOR_FIND_CHANNEL] = find_channel,
    [MONITOR_GIVE_DRIVES] = give_drives,
    [MONITOR_LISTEN] = listen_for_vm,
    [MONITOR_REPAIR_NETWORK] = repair_network,
    [MONITOR_START_GATEWAY] = start_gateway,
    [MONITOR_START_BROKER] = start_gateway,
    [MONITOR_FREEZE_VM] = freeze_vm,
    [MONITOR_KILL_VM] = kill_vm,
    [MONITOR_EXPLAIN_END] = explain_end,
    [MONITOR_START_PROBE] = start_vm,
    [MONITOR_FORGET_VM] = forget_vm,
    [MONITOR_NEXT_VM] = next_vm,
};

static int serve_one(const AgentConfig *config, int fd) {
    _cleanup_(call_done) Call call = {config};
    int r;

    r = receive_with_fds(fd, &call.request, sizeof(call.request), &call.fds);
    if (r < 0)
        return r;
    if (call.request.verb >= MONITOR_VERB_COUNT || !id_is_valid(call.request.vm.hex))
        return -EBADMSG;

    snprintf(call.folder, sizeof(call.folder), VMS "/%s", call.request.vm.hex);
    call.reply.result = handlers[call.request.verb](&call);
    return send_with_fds(fd, &call.reply, sizeof(call.reply), call.reply.result >= 0 ? &call.reply_fds : NULL);
}

static void on_signal(int number) {
    int saved = errno, status;

    if (number != SIGCHLD && agent_status < 0)
        kill(agent_pid, SIGTERM);

    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        if (pid == agent_pid)
            agent_status = WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
    errno = saved;
}

/* The half with the event loop speaks to systemd. The gateway, which inherits from this one, must not. */
static void leave_systemd_to_the_agent(void) {
    unsetenv("NOTIFY_SOCKET");
    unsetenv("WATCHDOG_USEC");
}

static _Noreturn void serve(const AgentConfig *config, int fd) {
    static const int signals[] = {SIGTERM, SIGINT, SIGCHLD};
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    int r;

    sigfillset(&action.sa_mask);
    ARRAY_FOREACH(number, signals, ELEMENTSOF(signals))
        sigaction(*number, &action, NULL);

    while ((r = serve_one(config, fd)) >= 0)
        continue;

    /* Only a half that was taken over sends what is not a request. */
    if (r == -EBADMSG)
        kill(agent_pid, SIGKILL);
    while (agent_status < 0) {
        raise(SIGCHLD);
        sleep_usec(USEC_PER_MSEC);
    }
    _exit(agent_status);
}

static int prepare_state(const AgentConfig *config, Error *error) {
    int r;

    r = folder_make(config->state, 0711, error);
    if (r >= 0 && chdir(config->state) < 0)
        r = error_set(error, -errno, "cannot enter %s: %m", config->state);
    if (r < 0)
        return r;

    /* Both halves keep this descriptor to their end. A moment's patience lets a killed agent finish dying. */
    r = file_lock("lock", 3 * USEC_PER_SEC, error);
    if (r < 0)
        return r == -EBUSY ? error_set(error, r, "another agent is using %s", config->state) : r;

    r = folder_make(VMS, 0700, error);
    if (r >= 0)
        r = folder_make(AGENT_FOLDER, 0700, error);
    if (r >= 0 && lchown(AGENT_FOLDER, config->uid, config->gid) < 0)
        r = error_set(error, -errno, "cannot give %s/" AGENT_FOLDER " to the agent's user: %m", config->state);
    return r;
}

static int become_agent(const AgentConfig *config, pid_t monitor_pid, Error *error) {
    int r;

    if (chdir(AGENT_FOLDER) < 0)
        return error_set(error, -errno, "cannot enter %s/" AGENT_FOLDER ": %m", config->state);

    r = privilege_drop(config->uid, config->gid, error);
    if (r < 0)
        return r;

    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != monitor_pid)
        return error_set(error, -ESRCH, "the agent's root half has gone");
    return 0;
}

int monitor_split(const AgentConfig *config, Error *error) {
    _cleanup_close_ int monitor_end = -1, agent_end = -1;
    pid_t monitor_pid = getpid();
    int ends[2], r;

    if (geteuid() != 0)
        return error_set(error, -EPERM, "the agent must start as root, to jail its VMs");

    r = config->cgroups ? cgroup_prepare(error) : 0;
    if (r >= 0)
        r = prepare_state(config, error);
    if (r < 0)
        return r;

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set(error, -errno, "cannot make a socket pair: %m");
    monitor_end = ends[0];
    agent_end = ends[1];

    /* It names the root half, and sd-event would send no pings from any other process. */
    unsetenv("WATCHDOG_PID");

    agent_pid = fork();
    if (agent_pid < 0)
        return error_set(error, -errno, "cannot fork: %m");
    if (agent_pid > 0) {
        closep(&agent_end);
        leave_systemd_to_the_agent();
        serve(config, monitor_end);
    }

    r = become_agent(config, monitor_pid, error);
    return r < 0 ? r : TAKE_FD(agent_end);
}
