#include "coordinator/store/files.h"

#include "coordinator/model/paths.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

static const char *const stored_folders[] = {KERNELS_FOLDER, IMAGES_FOLDER, FEEDS_FOLDER};

int files_prepare_folders(const char *parent, Error *error) {
    _cleanup_free_ char *uploads = path_join(parent, UPLOADS_FOLDER);
    int r;

    r = folder_prepare(uploads, error);
    if (r < 0)
        return r;

    for (size_t i = 0; i < ELEMENTSOF(stored_folders); i++) {
        _cleanup_free_ char *folder = path_join(parent, stored_folders[i]);

        r = folder_prepare(folder, error);
        if (r < 0)
            return r;
    }
    return 0;
}

bool files_is_stored_path(const char *path) {
    ARRAY_FOREACH(folder, stored_folders, ELEMENTSOF(stored_folders)) {
        const char *rest = startswith(path, *folder);

        if (rest && rest[0] == '/' && digest_is_valid(rest + 1))
            return true;
    }
    return false;
}

int files_list_stored(const char *parent, Vector *ret, Error *error) {
    _cleanup_strings_ Vector paths = {0};

    ARRAY_FOREACH(folder, stored_folders, ELEMENTSOF(stored_folders)) {
        _cleanup_free_ char *path = path_join(parent, *folder);
        _cleanup_strings_ Vector names = {0};
        int r = folder_list(path, &names, error);

        if (r < 0)
            return r;
        VECTOR_FOREACH(const char, name, &names)
            if (digest_is_valid(name))
                vector_push(&paths, path_join(*folder, name));
    }

    *ret = TAKE_STRUCT(paths);
    return 0;
}
