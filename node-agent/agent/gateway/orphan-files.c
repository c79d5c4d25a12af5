#include "node-agent/agent/gateway/orphan-files.h"

#include <unistd.h>

#include "lib/base/digest.h"
#include "lib/base/file.h"

void remove_orphan_files(const char *folder, const Map *sandboxes) {
    _cleanup_strings_ Vector names = {0};

    folder_list(folder, &names, NULL);
    VECTOR_FOREACH(const char, name, &names) {
        _cleanup_free_ char *id = xstrndup(name, ID_LENGTH), *path = path_join(folder, name);

        if (id_is_valid(id) && !map_get(sandboxes, id))
            unlink(path);
    }
}
