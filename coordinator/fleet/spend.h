/* Keeps what a node says that a sandbox has spent, and answers its claims on its tenant's budget.
 *
 * What a tenant has spent, with all that its sandboxes were granted beyond that, never passes its budget. So brokers on
 * many nodes cannot overshoot it together. Claim in link.proto has the brokers' side. */
#pragma once

#include "coordinator/model/fleet.h"

/* Once the fleet is loaded. */
void spend_start(Fleet *fleet);

/* The caller saves the sandbox. */
void sandbox_take_spend(Fleet *fleet, Sandbox *sandbox, const SandboxReport *report);

/* Before it is deleted. What it was granted and has not given back may have been spent, and so counts as that. */
void sandbox_close_spend(Fleet *fleet, Sandbox *sandbox);

/* The caller saves the tenant. */
void tenant_set_budget(Fleet *fleet, Tenant *tenant, const Cost *budget);

/* For its order. NULL if no budget of its tenant's applies to it. */
Claim *sandbox_budget_offer(const Sandbox *sandbox);
