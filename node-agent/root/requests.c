#include "node-agent/root/requests.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "node-agent/protocol/jail.h"
#include "node-agent/root/cgroup.h"
#include "node-agent/root/gateway.h"
#include "node-agent/root/keeper.h"
#include "node-agent/root/launch.h"
#include "node-agent/root/network.h"
#include "node-agent/root/vm-record.h"

/* What a VMM needs beyond its guest's share. Emulation keeps the code that it has translated. */
#define OVERHEAD_MIB 128
#define EMULATION_OVERHEAD_MIB 384
#define OVERHEAD_CPU_PERCENT 50
#define OVERHEAD_THREADS 96

#define FREEZE_CHECKS 20

typedef struct Call {
    const RootConfig *config;
    RootRequest request;
    Fds fds;
    char folder[sizeof(VMS_FOLDER "/") + ID_LENGTH]; /* relative to the state folder, which keeps socket paths short */

    RootReply reply;
    Fds reply_fds;
} Call;

static void call_done(Call *call) {
    fds_done(&call->fds);
    fds_done(&call->reply_fds);
}

/* Both ends open the pipe for writing too, so that neither ever sees the other one missing. */
static int open_console(const char *folder, Error *error) {
    _cleanup_free_ char *path = path_join(folder, "console");
    int fd = mkfifo(path, 0600) < 0 && errno != EEXIST ? -1 : open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0)
        return error_set(error, -errno, "cannot open the VMM's console: %m");
    return fd;
}

static int open_process(Call *call) {
    VmRecord record;
    int r;

    r = vm_record_read(call->folder, &record, &call->reply.error);
    if (r < 0)
        return r;

    return vm_record_open_process(&record, &call->reply.error);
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
    if (r < 0)
        return r;

    r = keep_handle(call, open_console(call->folder, error));
    if (r < 0)
        return r;

    return (int)launch_kind(call->folder);
}

static int find_control(Call *call) {
    return keep_handle(call,
                       launch_find_socket(call->folder, JAIL_CONTROL, call->config->agent_uid, &call->reply.error));
}

static int find_channel(Call *call) {
    return keep_handle(call,
                       launch_find_socket(call->folder, JAIL_CHANNEL, call->config->agent_uid, &call->reply.error));
}

static int choose_uid(const RootConfig *config, uid_t *ret, Error *error) {
    _cleanup_strings_ Vector ids = {0};
    bool taken[VMM_UIDS] = {0};
    int r;

    r = folder_list(VMS_FOLDER, &ids, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(const char, id, &ids) {
        _cleanup_free_ char *folder = path_join(VMS_FOLDER, id);
        VmRecord record;

        r = vm_record_read(folder, &record, error);
        if (r == -ESRCH)
            continue;
        if (r < 0)
            return r;

        if (record.uid - config->first_vmm_uid < VMM_UIDS)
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
        if (fstat(*fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_uid != call->config->agent_uid)
            return false;
    return call->fds.count == 2;
}

static Limits choose_limits(const RootRequest *request) {
    const MachineSettings *machine = &request->machine;
    uint64_t overhead_mib = (request->emulated ? EMULATION_OVERHEAD_MIB : OVERHEAD_MIB) + machine->memory_mib / 64;

    return (Limits){
        .memory_bytes = (machine->memory_mib + overhead_mib) * MIB,
        .cpu_percent = 100 * machine->cpus + OVERHEAD_CPU_PERCENT,
        .threads = machine->cpus + OVERHEAD_THREADS,
    };
}

/* The VMM has been forked, and waits. Returns its kind. */
static int confine_vm(Call *call, pid_t pid, uid_t uid) {
    const Limits limits = choose_limits(&call->request);
    Error *error = &call->reply.error;
    int kind, r;

    r = vm_record_write(call->folder, pid, uid, error);
    if (r < 0)
        return r;

    if (call->config->cgroups) {
        r = cgroup_confine(call->folder, pid, &limits, error);
        if (r < 0)
            return r;
    }

    kind = open_vm(call);
    if (kind < 0)
        return kind;

    r = network_make_tap(call->reply_fds.items[HANDLE_PROCESS], uid, error);
    if (r < 0)
        return r;

    return kind;
}

static int launch(Call *call, uid_t uid) {
    Error *error = &call->reply.error;
    _cleanup_close_ int console = open_console(call->folder, error), release = -1;
    const Launch vmm = {
        .config = call->config,
        .request = &call->request,
        .folder = call->folder,
        .uid = uid,
        .kernel_fd = call->fds.items[0],
        .initramfs_fd = call->fds.items[1],
        .console_fd = console,
    };
    int kind, r;
    pid_t pid;

    if (console < 0)
        return console;

    r = launch_spawn(&vmm, &pid, &release, error);
    if (r < 0)
        return r;

    kind = confine_vm(call, pid, uid);
    if (kind < 0)
        return kind;

    /* The tap is down until its rules are in, so the VMM need not wait for them. */
    if (write_all(release, "", 1) < 0)
        return error_set(error, -ESRCH, "the VMM ended before it started");

    /* If the VMM has ended already, the agent learns why from its console. */
    r = network_raise(call->reply_fds.items[HANDLE_PROCESS], error);
    if (r < 0 && r != -ESRCH) {
        pidfd_send_signal(call->reply_fds.items[HANDLE_PROCESS], SIGKILL, NULL, 0);
        return r;
    }
    return kind;
}

static int start_vm(Call *call) {
    const char *bad_setting = machine_settings_find_bad(&call->request.machine);
    Error *error = &call->reply.error;
    uid_t uid;
    int r;

    if (!has_two_files_of_the_agent(call))
        return error_set(error, -EINVAL, "a VM needs a kernel and an initramfs that belong to the agent");
    if (bad_setting)
        return error_set(error, -EINVAL, "a VM's %s is out of range", bad_setting);

    r = choose_uid(call->config, &uid, error);
    if (r < 0)
        return r;
    if (mkdir(call->folder, 0700) < 0)
        return error_set(error, -errno, "cannot make the folder %s: %m", call->folder);

    return launch(call, uid);
}

/* Firecracker takes no lock on a drive. This is the second guard against two writers, in the place of that. */
static int check_disk_is_free(int disk_fd, Error *error) {
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    _cleanup_strings_ Vector ids = {0};
    int r;

    if (fcntl(disk_fd, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK)
        return error_set(error, -EBUSY, "another process has a lock on the disk");

    r = folder_list(VMS_FOLDER, &ids, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(const char, id, &ids) {
        _cleanup_free_ char *folder = path_join(VMS_FOLDER, id);
        _cleanup_close_ int process = -1;
        VmRecord record;

        if (launch_was_given_disk(folder, disk_fd) && vm_record_read(folder, &record, NULL) >= 0)
            process = vm_record_open_process(&record, NULL);
        if (process >= 0)
            return error_set(error, -EBUSY, "VM %s still has the disk", id);
    }
    return 0;
}

static int give_drives(Call *call) {
    Error *error = &call->reply.error;
    VmRecord record;
    int r;

    if (!has_two_files_of_the_agent(call))
        return error_set(error, -EINVAL, "a VM needs an image and a disk that belong to the agent");

    r = vm_record_read(call->folder, &record, error);
    if (r < 0)
        return r;

    if (!vm_record_has_seccomp(&record))
        return error_set(error, -EPERM, "this build of Firecracker has no seccomp filter; install an official release");

    r = check_disk_is_free(call->fds.items[1], error);
    if (r < 0)
        return r;

    return launch_give_drives(call->folder, record.uid, call->fds.items[0], call->fds.items[1], error);
}

static int listen_for_vm(Call *call) {
    _cleanup_close_ int process = open_process(call);

    if (process < 0)
        return process;
    return network_listen(process, &call->reply_fds, &call->reply.error);
}

static int repair_network(Call *call) {
    _cleanup_close_ int process = open_process(call);

    if (process < 0)
        return process;
    return network_repair(process, &call->reply.error);
}

static int start_gateway(Call *call) {
    return keep_handle(call, gateway_spawn(call->config, call->request.verb == ROOT_START_BROKER, &call->reply.error));
}

static int kill_vm(Call *call) {
    _cleanup_close_ int process = open_process(call);

    if (process >= 0 && pidfd_send_signal(process, SIGKILL, NULL, 0) < 0 && errno != ESRCH)
        return error_set(&call->reply.error, -errno, "cannot kill the VMM: %m");
    return process == -ESRCH ? 0 : MIN(process, 0);
}

static bool await_stop(const VmRecord *record) {
    for (int i = 0; i < FREEZE_CHECKS; i++) {
        if (vm_record_is_stopped(record))
            return true;
        sleep_usec(USEC_PER_MSEC / 2);
    }
    return false;
}

/* A VMM that was taken over might arrange to be woken from SIGSTOP, so its cgroup is frozen too where that
 * is possible. */
static int freeze_vm(Call *call) {
    _cleanup_close_ int process = open_process(call);
    VmRecord record;
    int r;

    if (process < 0)
        return process;

    r = vm_record_read(call->folder, &record, &call->reply.error);
    if (r < 0)
        return r;

    if (pidfd_send_signal(process, SIGSTOP, NULL, 0) < 0)
        return error_set(&call->reply.error, -errno, "cannot stop the VMM: %m");

    if (!await_stop(&record))
        return 0;

    r = cgroup_freeze(call->folder, &call->reply.error);
    if (r < 0)
        return r;

    return 1;
}

static int explain_end(Call *call) {
    VmRecord record;
    int r;

    r = vm_record_read(call->folder, &record, &call->reply.error);
    if (r < 0)
        return r;

    return keeper_saw_seccomp_kill(call->folder, &record);
}

static int forget_vm(Call *call) {
    _cleanup_close_ int process = open_process(call);
    int r;

    if (process >= 0)
        return error_set(&call->reply.error, -EBUSY, "the VMM still runs");
    if (process != -ESRCH)
        return process;
    r = cgroup_remove(call->folder, &call->reply.error);
    if (r < 0)
        return r;

    return path_remove(call->folder, &call->reply.error);
}

static int next_vm(Call *call) {
    _cleanup_strings_ Vector ids = {0};
    int r;

    r = folder_list(VMS_FOLDER, &ids, &call->reply.error);
    if (r < 0)
        return r == -ENOENT ? -EIO : r;

    VECTOR_FOREACH(const char, id, &ids)
        if (id_is_valid(id) && strcmp(id, call->request.vm.hex) > 0) {
            STRING_COPY(call->reply.vm.hex, id);
            return 0;
        }
    return -ENOENT;
}

static int (*const handlers[ROOT_VERB_COUNT])(Call *call) = {
    [ROOT_START_VM] = start_vm,
    [ROOT_OPEN_VM] = open_vm,
    [ROOT_FIND_CONTROL] = find_control,
    [ROOT_FIND_CHANNEL] = find_channel,
    [ROOT_GIVE_DRIVES] = give_drives,
    [ROOT_LISTEN] = listen_for_vm,
    [ROOT_REPAIR_NETWORK] = repair_network,
    [ROOT_START_FILTER] = start_gateway,
    [ROOT_START_BROKER] = start_gateway,
    [ROOT_FREEZE_VM] = freeze_vm,
    [ROOT_KILL_VM] = kill_vm,
    [ROOT_EXPLAIN_END] = explain_end,
    [ROOT_START_PROBE] = start_vm,
    [ROOT_FORGET_VM] = forget_vm,
    [ROOT_NEXT_VM] = next_vm,
};

int requests_serve_one(const RootConfig *config) {
    _cleanup_(call_done) Call call = {.config = config};
    int r;

    r = receive_with_fds(config->agent_fd, &call.request, sizeof(call.request), &call.fds);
    if (r < 0)
        return r;
    if (call.request.verb >= ROOT_VERB_COUNT || !id_is_valid(call.request.vm.hex))
        return -EBADMSG;

    snprintf(call.folder, sizeof(call.folder), VMS_FOLDER "/%s", call.request.vm.hex);
    call.reply.result = handlers[call.request.verb](&call);
    return send_with_fds(config->agent_fd, &call.reply, sizeof(call.reply),
                         call.reply.result >= 0 ? &call.reply_fds : NULL);
}
