/* What a node says of a sandbox. */
#pragma once

#include "coordinator/model/fleet.h"

int sandbox_check_report(const Fleet *fleet, const SandboxReport *report, Error *error);

/* Deletes the sandbox if the report completes its removal. */
void sandbox_take_report(Fleet *fleet, Sandbox *sandbox, const SandboxReport *report, usec_t now);

/* Its node is no longer believed, so a report that it is frozen is forgotten. */
void sandbox_doubt_freezing(Fleet *fleet, Sandbox *sandbox);

/* For a sandbox on a new node, whose first report is taken even if it equals the old node's last. */
void sandbox_await_report(Sandbox *sandbox);
