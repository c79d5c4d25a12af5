#include "kernel-builds/evidence/tree-version.h"

#include <errno.h>

#include "lib/base/file.h"
#include "lib/base/text.h"

int source_tree_version(const char *tree, KernelVersion *ret, Error *error) {
    static const char *const keys[] = {"VERSION =", "PATCHLEVEL =", "SUBLEVEL =", "EXTRAVERSION ="};
    _cleanup_free_ char *path = path_join(tree, "Makefile"), *text = NULL, *release = NULL;
    const char *values[ELEMENTSOF(keys)] = {0};

    if (file_read_text(path, MIB, &text, NULL) >= 0)
        for (char *cursor = text, *line; (line = text_next_line(&cursor));)
            for (size_t i = 0; i < ELEMENTSOF(keys); i++)
                if (!values[i] && startswith(line, keys[i]))
                    values[i] = text_strip(line + strlen(keys[i]));

    release = xasprintf("%s.%s.%s%s", text_or(values[0], ""), text_or(values[1], ""), text_or(values[2], ""),
                        values[3] && values[3][0] == '-' ? values[3] : "");
    if (kernel_version_parse_release(release, ret) < 0)
        return error_set(error, -EINVAL, "this is not a kernel source tree: %s names no version", path);
    return 0;
}
