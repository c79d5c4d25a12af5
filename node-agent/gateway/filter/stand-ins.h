/* The addresses that stand in for a sandbox's names. A name is in the sandbox's file before its address is given
 * out, and is never dropped, so an address means one name for as long as the sandbox exists. */
#pragma once

#include "node-agent/gateway/filter/sandbox.h"

/* Takes `fd`. */
void stand_ins_load(FilteredSandbox *sandbox, int fd);

/* 0 if the sandbox has used them all up, or the disk is full. */
uint32_t stand_in_for(FilteredSandbox *sandbox, const char *name);

/* NULL if it stands for none. */
const char *stand_in_name(const FilteredSandbox *sandbox, uint32_t address);

void stand_ins_done(FilteredSandbox *sandbox);
