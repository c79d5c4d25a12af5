/* The sandbox's root filesystem, as the tar from which `refit image save` makes an image. */
#pragma once

#include "lib/base/error.h"

/* Leaves out all that Refit put there. Tokens and the CA are overwritten wherever a program has copied them. */
int export_root(int fd, Error *error);
