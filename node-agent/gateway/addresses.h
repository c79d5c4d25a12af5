/* The addresses that a name resolved to. */
#pragma once

#include "lib/base/ip.h"

#define ADDRESSES_MAX 4

/* IPv4 first. None if the name has none, or the lookup failed. */
typedef struct Addresses {
    Ip items[ADDRESSES_MAX];
    size_t count;
} Addresses;
