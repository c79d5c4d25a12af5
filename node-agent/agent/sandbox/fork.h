/* Makes a fork's first disk, as a copy of its original's.
 *
 * An original that runs is asked for a checkpoint, and holds still until the copy is made. None of this is journalled:
 * after a crash the original is told to run, and the fork begins again. It also does so if the original has anything
 * else to do meanwhile, so a fork never holds up a patch. */
#pragma once

#include "node-agent/agent/sandbox/record.h"

#define COPY_THREADS 2

/* For a sandbox whose step is ACTION_COPY_DISK. Its `fork->copy` then says how far that has got. */
void fork_advance(Sandbox *sandbox);
void fork_end(Sandbox *sandbox);

/* For an original that is about to take a step of its own. */
void fork_disturb(Sandbox *original);

/* NULL if it is no fork, or that sandbox is not on this node. */
Sandbox *fork_find_original(const Sandbox *sandbox);
