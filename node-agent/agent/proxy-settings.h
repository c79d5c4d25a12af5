/* The agent's "proxy" and "no_proxy", as the filter takes them. */
#pragma once

#include "lib/base/document.h"
#include "lib/base/vector.h"
#include "proto/filter.pb-c.h"

#define PROXY_URL_LENGTH_MAX 700
#define NO_PROXY_NAMES_MAX 64

/* With no `url` it leaves `*ret` alone. No error quotes the URL, which may hold a password. */
int proxy_settings_read(const Document *document, const char *url, const Vector *direct, ParentProxy **ret,
                        Error *error);
