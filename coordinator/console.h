/* What is done at the coordinator's own command line, while none runs. Each prints its result. */
#pragma once

#include "coordinator/coordinator.h"

int console_create_fleet(Coordinator *coordinator, bool json, Error *error);
int console_recover_admin(Coordinator *coordinator, bool json, Error *error);
int console_recover_key(Coordinator *coordinator, bool json, Error *error);
