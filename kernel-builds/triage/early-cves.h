/* The exploited kernel CVEs from before the kernel was its own CNA, of which that has no record. */
#pragma once

#include "kernel-builds/triage/advisory.h"

/* A record with the releases that fixed it, or NULL if it is not one of them. */
Advisory *early_cve_advisory(const char *id);
