#include "node-agent/gateway/filter/stand-ins.h"

#include <unistd.h>

#include "lib/base/text.h"
#include "lib/machine/guest-network.h"

static uint32_t remember(FilteredSandbox *sandbox, const char *name) {
    size_t index = sandbox->names.count;
    uint32_t *entry = xcalloc(1, sizeof(uint32_t) + strlen(name) + 1);

    *entry = STAND_IN_FIRST + (uint32_t)index;
    vector_push(&sandbox->names, entry);
    map_put(&sandbox->numbers, memcpy(entry + 1, name, strlen(name) + 1), entry);
    return *entry;
}

/* A partial last line is cut off. Its address was never given out, so nothing is lost. */
void stand_ins_load(FilteredSandbox *sandbox, int fd) {
    off_t size = MIN(MAX(lseek(fd, 0, SEEK_END), 0), STAND_INS_MAX * HOST_NAME_SIZE);
    _cleanup_free_ char *text = xcalloc(1, (size_t)size + 1);
    char *line = text;

    sandbox->names_fd = fd;
    if (pread(fd, text, (size_t)size, 0) != size) {
        closep(&sandbox->names_fd);
        return;
    }

    for (char *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        remember(sandbox, line);
    }
    if (line != text + size && ftruncate(fd, line - text) < 0)
        closep(&sandbox->names_fd);
}

uint32_t stand_in_for(FilteredSandbox *sandbox, const char *name) {
    const uint32_t *known = map_get(&sandbox->numbers, name);
    _cleanup_free_ char *line = NULL;
    ssize_t n;

    if (known || sandbox->names.count >= STAND_INS_MAX)
        return known ? *known : 0;

    line = xasprintf("%s\n", name);
    n = write(sandbox->names_fd, line, strlen(line));
    if (n == (ssize_t)strlen(line))
        return remember(sandbox, name);

    if (n > 0 && ftruncate(sandbox->names_fd, lseek(sandbox->names_fd, 0, SEEK_END) - n) < 0)
        closep(&sandbox->names_fd);
    return 0;
}

const char *stand_in_name(const FilteredSandbox *sandbox, uint32_t address) {
    uint32_t index = MIN(address - STAND_IN_FIRST, address - STAND_IN_FORMER_FIRST);
    const uint32_t *entry = index < sandbox->names.count ? sandbox->names.items[index] : NULL;

    return entry ? (const char *)(entry + 1) : NULL;
}

void stand_ins_done(FilteredSandbox *sandbox) {
    map_done(&sandbox->numbers);
    strings_done(&sandbox->names);
    closep(&sandbox->names_fd);
}
