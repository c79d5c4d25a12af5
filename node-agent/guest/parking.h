/* Frees a few inodes on a full disk that has none in reserve, because it was filled under Refit 0.1.0.
 *
 * A few of the sandbox's small files go into one tar on the same disk for as long as the mount takes. They are removed
 * only once that tar is on the disk, and the tar only once they are back. So a crash at any point loses nothing. */
#pragma once

#include "lib/base/error.h"

int parking_move_out(Error *error);

/* Does nothing unless files are parked, by this boot or by one that was cut short. */
int parking_move_back(Error *error);
