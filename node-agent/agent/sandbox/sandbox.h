/* One sandbox: observes it, asks step.h what to do, and does that. */
#pragma once

#include "node-agent/agent/sandbox/fork.h"

/* Claims the journal's holder from the adopted VMs. */
Sandbox *sandbox_new(Host *host, const Journal *journal);

/* A placeholder stands for a sandbox whose only orders were not understood. It is reported, and has nothing on disk. */
Sandbox *sandbox_new_placeholder(Host *host, const char *id);
bool sandbox_is_placeholder(const Sandbox *sandbox);

void sandbox_take_order(Sandbox *sandbox, const Spec *ordered, const char *workload);

/* The sandbox goes on under its last order, and reports `reason`. Only a quarantine still takes effect. */
void sandbox_refuse_order(Sandbox *sandbox, bool quarantined, const char *reason);

/* Takes every step that can be taken now. */
void sandbox_advance(Sandbox *sandbox);

/* Whether it has a second VM or has begun to drain, and so will soon give memory back. */
bool sandbox_is_swapping(const Sandbox *sandbox);

/* It points into the sandbox. */
SandboxReport sandbox_report(const Sandbox *sandbox);

/* Its boot while its processes exist, running or saved, and are not in quarantine. Otherwise "". */
const char *sandbox_live_boot(const Sandbox *sandbox);

typedef enum TaskFate {
    TASKS_ARE_LOST,
    TASKS_WAIT, /* its processes are being saved, or are */
    TASKS_PASS,
} TaskFate;

/* What becomes of a request for a task of that boot. */
TaskFate sandbox_task_fate(const Sandbox *sandbox, const char *boot);

/* Whether its broker should start no more requests, once none is in flight. */
bool sandbox_wants_quiet(const Sandbox *sandbox);

/* Only for one that has been removed, or a placeholder. */
void sandbox_free(Sandbox *sandbox);
