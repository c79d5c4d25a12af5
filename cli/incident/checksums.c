#include "cli/incident/checksums.h"

#include "lib/base/digest.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

int folder_make_empty(const char *folder, Error *error) {
    _cleanup_strings_ Vector names = {0};
    int r;

    r = folder_make(folder, 0700, error);
    if (r < 0)
        return r;

    r = folder_list(folder, &names, error);
    if (r < 0)
        return r;

    if (names.count > 0)
        return error_set(error, -EINVAL, "%s is not empty; give a new folder with --output", folder);

    return 0;
}

int checksums_make(const char *folder, char **ret, Error *error) {
    _cleanup_strings_ Vector names = {0}, lines = {0};
    int r;

    r = folder_list(folder, &names, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(const char, name, &names) {
        _cleanup_free_ char *path = path_join(folder, name);
        Digest digest;

        if (startswith(name, CHECKSUMS_NAME))
            continue;

        r = digest_of_file(path, &digest, error);
        if (r < 0)
            return r;

        vector_push(&lines, xasprintf("%s  %s\n", digest.hex, name));
    }

    *ret = strings_join(&lines, "");
    return 0;
}
