/* The agent's configuration file. */
#pragma once

#include <sys/types.h>

#include "lib/base/address.h"
#include "lib/base/document.h"
#include "lib/bundle/minisign.h"
#include "node-agent/agent/sandbox/host-config.h"
#include "node-agent/protocol/root.h"
#include "proto/filter.pb-c.h"

#define AGENT_CONFIG_PATH "/etc/refit/agent.yaml"

typedef struct AgentConfig {
    char *coordinator; /* as an ApiClient has it */
    const char *name;
    const char *kernel_mirror; /* a URL, or NULL */
    char *state;
    char *join_token_file;
    Keyring trusted;
    HostConfig host;
    char *vmm_program, *jailer_program; /* full paths; the second only for Firecracker */
    char *resolvers;                    /* with commas between; "" for the host's */
    char *upstream_ca;                  /* PEM, for the broker; NULL for the system's */
    ParentProxy *proxy;                 /* NULL for none */
    bool has_metrics;
    Address metrics;
    bool cgroups;
    uint64_t cpus;

    uid_t uid; /* of the unprivileged half */
    gid_t gid;
    uint64_t first_vmm_uid;

    Document document;
    char host_name[HOST_NAME_MAX + 1];
} AgentConfig;

int agent_config_read(const char *path, AgentConfig *config, Error *error);
void agent_config_done(AgentConfig *config);
