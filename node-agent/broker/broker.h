/* The broker: the gateway's process that holds keys. For the hosts that a sandbox has a secret for, it ends TLS, puts
 * the key in place of the task's token, and keeps the sandbox within its budget.
 *
 * It has a uid of its own, writes no file, dumps no core, and can make few system calls. */
#pragma once

_Noreturn void broker_run(void);
