#include "lib/edge/port-label.h"

#include "lib/base/text.h"

bool port_label_read(const char *text, PortLabel *ret) {
    size_t length = strcspn(text, ".");
    _cleanup_free_ char *label = xstrndup(text, length);
    char *sandbox = label;
    uint64_t port;

    if (parse_uint(strsep(&sandbox, "-"), &port) < 0 || port < 1 || port > UINT16_MAX || !sandbox ||
        !id_is_valid(sandbox))
        return false;

    *ret = (PortLabel){.port = (uint16_t)port, .key = text + length + (text[length] != '\0')};
    STRING_COPY(ret->sandbox.hex, sandbox);
    return true;
}
