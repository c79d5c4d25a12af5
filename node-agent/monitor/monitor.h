/* The agent's root half. It starts, finds and kills jailed VMMs, gives them networks, starts the gateway, and reads
 * nothing that came from the network or a guest.
 *
 *     STATE/vms/ID/    root's: a VMM's record, console pipe and sockets
 *     STATE/agent/     the unprivileged half's: identity, journal, kernels, images and disks */
#pragma once

#include "node-agent/config.h"

/* In the state folder, for the half with no privilege. */
#define AGENT_FOLDER "agent"

/* Locks and prepares the state folder, and forks. The parent becomes the monitor, and exits when the child
 * does. The child drops its privilege and returns, in STATE/agent, with its socket to the monitor. */
int monitor_split(const AgentConfig *config, Error *error);
