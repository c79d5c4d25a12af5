/* Makes the sandbox trust the node's CA, beside the public ones.
 *
 *     /run/refit/ca.crt           the node's CA
 *     /run/refit/ca-bundle.crt    the image's CAs, or else the node's list of public ones, and that one
 *
 * Variables name those. The system's own store gets the CA too, for programs that read no variable and for sudo. */
#pragma once

#define TRUST_ANCHOR_NAME "refit-node"

/* Takes the place of any earlier CA, also one from before the sandbox last booted. */
void trust_install(const char *authority);

/* In a child that is about to run a command. Does nothing until there is a CA. */
void trust_export(void);

/* The CA that the sandbox's disk has, or "". The caller frees it. */
char *trust_read_installed(void);
