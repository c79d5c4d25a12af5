#include "node-agent/agent/check.h"

#include <fcntl.h>
#include <linux/kvm.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/link/drill.h"
#include "lib/machine/boot.h"
#include "lib/machine/initramfs.h"
#include "node-agent/agent/host-guidance.h"
#include "node-agent/agent/identity.h"
#include "node-agent/agent/vmm/firecracker.h"
#include "node-agent/protocol/gateway.h"

#define WANTED_FREE_BYTES (10 * GIB)

static void check_programs(Checklist *list, const AgentConfig *config) {
    static const char *const names[] = {ROOT_PROGRAM, FILTER_PROGRAM, BROKER_PROGRAM,
                                        INIT_PROGRAM, CRIU_PROGRAM,   DRILL_PROGRAM};

    ARRAY_FOREACH(name, names, ELEMENTSOF(names)) {
        _cleanup_free_ char *path = path_of_sibling_program(*name);

        if (access(path, X_OK) < 0) {
            checklist_add(list, "programs", SEVERITY_FAILURE, "Install it beside refit-agent.", "there is no %s", path);
            return;
        }
    }
    checklist_add(list, "programs", SEVERITY_OK, NULL, "all are installed, and the VMM is %s", config->vmm_program);
}

static void check_kvm(Checklist *list, const AgentConfig *config) {
    _cleanup_close_ int kvm = -1, vm = -1;

    if (config->host.accelerator == USE_EMULATION) {
        checklist_add(list, "kvm", SEVERITY_WARNING, "Set \"accelerator: kvm\" before it runs anyone's code.",
                      "this node is set to use emulation, which is no security boundary");
        return;
    }

    kvm = open("/dev/kvm", O_RDWR | O_CLOEXEC);
    vm = kvm < 0 ? -1 : ioctl(kvm, KVM_CREATE_VM, 0);
    if (vm < 0)
        checklist_add(
            list, "kvm", config->host.accelerator == USE_KVM ? SEVERITY_FAILURE : SEVERITY_WARNING,
            "Switch on virtualization in the firmware, or nesting in the cloud, and load kvm_intel or kvm_amd.",
            "cannot make a VM with /dev/kvm: %s", strerror(errno));
    else
        checklist_add(list, "kvm", SEVERITY_OK, NULL, "/dev/kvm makes VMs; the agent boots a trial guest at its start");
}

static int keep_reason(const char *line, void *userdata) {
    Error *reason = userdata;

    STRING_COPY(reason->message, line);
    return 0;
}

static int keep_first_line(const char *line, void *userdata) {
    return isempty(((Error *)userdata)->message) ? keep_reason(line, userdata) : 0;
}

static void check_firecracker(Checklist *list, const AgentConfig *config) {
    const char *remedy = "Install a newer release of Firecracker with its jailer, or set \"vmm: qemu\".";
    Error said = {0}, error;
    const Process ask = {.argv = ARGV(config->vmm_program, "--version"), .on_line = keep_first_line, .userdata = &said};

    if (process_run(&ask, &error) < 0 || firecracker_check_version(said.message, &error) < 0)
        checklist_add(list, "firecracker", SEVERITY_FAILURE, remedy, "%s", error.message);
    else
        checklist_add(list, "firecracker", SEVERITY_OK, NULL, "%s is new enough", said.message);
}

/* `name` is one of ROOT_CHECK_*. */
static int run_root_check(const char *name, Error *error) {
    _cleanup_free_ char *path = path_of_sibling_program(ROOT_PROGRAM);
    Error reason = {0};
    int r;

    r = process_run(
        &(Process){.argv = ARGV(path, ROOT_CHECK_ARGUMENT, name), .on_line = keep_reason, .userdata = &reason}, error);
    if (r < 0 && !isempty(reason.message))
        *error = reason;
    return r;
}

static void check_cgroups(Checklist *list, const AgentConfig *config) {
    Error error;

    if (!config->cgroups)
        checklist_add(list, "cgroups", SEVERITY_WARNING, "Take \"cgroups: false\" out of the configuration.",
                      "VMs run with no limits");
    else if (run_root_check(ROOT_CHECK_CGROUPS, &error) < 0)
        checklist_add(list, "cgroups", SEVERITY_FAILURE,
                      "Mount /sys/fs/cgroup for writing, with the memory, cpu and pids controllers.", "%s",
                      error.message);
    else
        checklist_add(list, "cgroups", SEVERITY_OK, NULL, "memory, cpu and pids can be limited");
}

static void check_network(Checklist *list) {
    Error error;

    if (run_root_check(ROOT_CHECK_NAMESPACE, &error) < 0) {
        checklist_add(list, "nftables", SEVERITY_FAILURE, "Run the agent on the host itself, and not in a container.",
                      "%s", error.message);
        return;
    }

    if (run_root_check(ROOT_CHECK_TAP, &error) < 0)
        checklist_add(list, "tap", SEVERITY_FAILURE, "Load the tun module.", "%s", error.message);
    else
        checklist_add(list, "tap", SEVERITY_OK, NULL, "/dev/net/tun makes taps");

    if (run_root_check(ROOT_CHECK_RULES, &error) < 0)
        checklist_add(list, "nftables", SEVERITY_FAILURE, "Use a kernel with nf_tables, nft_nat and nft_chain_nat.",
                      "%s", error.message);
    else
        checklist_add(list, "nftables", SEVERITY_OK, NULL, "a VM's rules load");
}

static void check_membership(Checklist *list, const AgentConfig *config) {
    _cleanup_free_ char *identity = path_join(config->state, AGENT_FOLDER "/" IDENTITY_PATH);
    _cleanup_free_ char *remedy = xasprintf("Put the output of `refit node token` in %s.", config->join_token_file);
    _cleanup_json_ json_t *json = NULL;

    if (json_read_file(identity, MIB, &json, NULL) >= 0 && !isempty(json_text_at(json, "fleet")))
        checklist_add(list, "fleet", SEVERITY_OK, NULL, "this node is in fleet %s", json_text_at(json, "fleet"));
    else if (path_exists(config->join_token_file))
        checklist_add(list, "fleet", SEVERITY_OK, NULL, "this node will join with %s", config->join_token_file);
    else
        checklist_add(list, "fleet", SEVERITY_WARNING, remedy, "this node has not joined, and has no join token");
}

Checklist agent_check(const AgentConfig *config) {
    Checklist list = {0};

    checklist_add(&list, "config", SEVERITY_OK, NULL, "it is valid");
    check_programs(&list, config);
    if (geteuid() != 0) {
        checklist_add(&list, "user", SEVERITY_FAILURE, "Run this as root, as the agent is.",
                      "only root can check KVM, cgroups and nftables");
        return list;
    }

    check_kvm(&list, config);
    if (config->host.vmm == VMM_FIRECRACKER)
        check_firecracker(&list, config);
    host_guidance_check(&list);
    check_cgroups(&list, config);
    check_network(&list);
    checklist_check_disk(&list, config->state, WANTED_FREE_BYTES);
    check_membership(&list, config);
    checklist_check_clock(&list);
    return list;
}
