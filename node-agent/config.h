/* The agent's configuration file. */
#pragma once

#include <sys/types.h>

#include "lib/base/address.h"
#include "lib/base/document.h"
#include "lib/bundle/minisign.h"
#include "node-agent/monitor/request.h"

#define AGENT_CONFIG_PATH "/etc/refit/agent.yaml"

/* Each VMM runs under a uid of its own, from a range of this many. The filter and the broker have the next. */
#define VMM_UIDS 4096
#define GATEWAY_UIDS 2

typedef enum AcceleratorChoice {
    USE_KVM,
    USE_KVM_OR_EMULATION,
    USE_EMULATION
} AcceleratorChoice;

typedef struct AgentConfig {
    char *coordinator; /* as an ApiClient has it */
    const char *name;
    const char *kernel_mirror; /* a URL, or NULL */
    char *state;
    char *join_token_file;
    Keyring trusted;
    AcceleratorChoice accelerator;
    VmmKind vmm;
    char *vmm_program, *jailer_program; /* full paths; the second only for Firecracker */
    char *resolvers;                    /* with commas between; "" for the host's */
    char *upstream_ca;                  /* PEM, for the broker; NULL for the system's */
    bool has_metrics;
    Address metrics;
    bool cgroups;
    uint64_t spares, spare_cpus, spare_memory_bytes;
    uint64_t cpus;
    uint64_t memory_bytes;
    usec_t boot_timeout_usec;
    usec_t stop_timeout_usec;

    uid_t uid; /* of the unprivileged half */
    gid_t gid;
    uint64_t first_vmm_uid;

    Document document;
    char host_name[HOST_NAME_MAX + 1];
} AgentConfig;

int agent_config_read(const char *path, AgentConfig *config, Error *error);
void agent_config_done(AgentConfig *config);
