#include "node-agent/gateway/filter/stand-ins.h"

#include <unistd.h>

#include "lib/base/text.h"
#include "lib/machine/guest-network.h"

static uint32_t remember(Tenant *tenant, const char *name) {
    size_t index = tenant->names.count;
    uint32_t *entry = xcalloc(1, sizeof(uint32_t) + strlen(name) + 1);

    *entry = STAND_IN_FIRST + (uint32_t)index;
    vector_push(&tenant->names, entry);
    map_put(&tenant->numbers, memcpy(entry + 1, name, strlen(name) + 1), entry);
    return *entry;
}

/* Half a line was never given out, so it is cut off. */
void stand_ins_load(Tenant *tenant, int fd) {
    off_t size = MIN(MAX(lseek(fd, 0, SEEK_END), 0), STAND_INS_MAX * HOST_NAME_SIZE);
    _cleanup_free_ char *text = xcalloc(1, (size_t)size + 1);
    char *line = text;

    tenant->names_fd = fd;
    if (pread(fd, text, (size_t)size, 0) != size) {
        closep(&tenant->names_fd);
        return;
    }

    for (char *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        remember(tenant, line);
    }
    if (line != text + size && ftruncate(fd, line - text) < 0)
        closep(&tenant->names_fd);
}

uint32_t stand_in_for(Tenant *tenant, const char *name) {
    const uint32_t *known = map_get(&tenant->numbers, name);
    _cleanup_free_ char *line = NULL;
    ssize_t n;

    if (known || tenant->names.count >= STAND_INS_MAX)
        return known ? *known : 0;

    line = xasprintf("%s\n", name);
    n = write(tenant->names_fd, line, strlen(line));
    if (n == (ssize_t)strlen(line))
        return remember(tenant, name);

    if (n > 0 && ftruncate(tenant->names_fd, lseek(tenant->names_fd, 0, SEEK_END) - n) < 0)
        closep(&tenant->names_fd);
    return 0;
}

const char *stand_in_name(const Tenant *tenant, uint32_t address) {
    const uint32_t *entry =
        address - STAND_IN_FIRST < tenant->names.count ? tenant->names.items[address - STAND_IN_FIRST] : NULL;

    return entry ? (const char *)(entry + 1) : NULL;
}

void stand_ins_done(Tenant *tenant) {
    map_done(&tenant->numbers);
    strings_done(&tenant->names);
    closep(&tenant->names_fd);
}
