/* Finds the name that a client asks for in its first bytes, under TLS or in HTTP. */
#pragma once

#include "lib/policy/http-head.h"

/* The server name in a TLS ClientHello, which may span records. It answers as http_head_read() does. */
int client_hello_read(const uint8_t *data, size_t size, char ret_name[HOST_NAME_SIZE]);
