/* What a tenant uploads as an image: the tar of a root filesystem, or of a container image in layers. */
#include <fcntl.h>

#include "coordinator/images/convert.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_close_ int source_fd = open(as_file(data, size), O_RDONLY | O_CLOEXEC);
    _cleanup_close_ int scratch_fd = memfd_create("scratch", MFD_CLOEXEC);
    Conversion conversion = {
        .source_fd = source_fd,
        .image_fd = memfd_create("image", MFD_CLOEXEC),
        .scratch_fd = scratch_fd,
        .size_max = 64 * MIB,
    };
    Error error = {0};

    if (image_convert(&conversion, &error) < 0)
        promise(!isempty(error.message));
    json_decref(conversion.settings);
    return 0;
}
