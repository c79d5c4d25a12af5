#include "common/host.h"

#include "common/file.h"
#include "common/log.h"
#include "common/text.h"

const char *host_boot_id(void) {
    static char id[40];
    _cleanup_free_ char *text = NULL;
    Error error;

    if (!isempty(id))
        return id;

    if (file_read_text("/proc/sys/kernel/random/boot_id", KIB, &text, &error) < 0) {
        log_error("%s", error.message);
        exit(EXIT_FAILURE);
    }
    STRING_COPY(id, text_strip(text));
    return id;
}
