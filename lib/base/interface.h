/* Network interfaces, in the caller's network namespace. Addresses are IPv4, in host order. */
#pragma once

#include "lib/base/error.h"

/* With an address of 0 it only comes up. */
int interface_raise(const char *name, uint32_t address, uint32_t netmask, Error *error);
int interface_lower(const char *name, Error *error);
int interface_set_default_route(uint32_t gateway, Error *error);
