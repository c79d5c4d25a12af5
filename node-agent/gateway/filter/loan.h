/* A guest's socket while the broker has it too; see handoff.h. */
#pragma once

#include "lib/base/base.h"

/* The bytes that have been counted so far. */
typedef struct Loan {
    uint64_t up, down;
} Loan;

/* Gives those that have passed since the last call. */
Loan loan_count(Loan *loan, int fd);

/* Resets the connection, though the broker still has it open. */
void loan_cut(int fd);
