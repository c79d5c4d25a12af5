/* The outer half of refit-init: PID 1 of the machine. */
#pragma once

#include <stdbool.h>

/* Ends the VMM if it cannot go on. */
_Noreturn void outer_main(bool is_boot_test);
