/* Writes an ext4 image from tars, over libext2fs.
 *
 * Entries go straight into the image, and never onto the host. So they keep their owners and devices with no
 * privilege, and a link among them can lead only to another place in the image. */
#pragma once

#include "coordinator/images/folders.h"
#include "coordinator/images/survey.h"

typedef struct ImageWriter {
    ext2_filsys fs;
    Folders folders;

    /* What is being added. */
    Archive *archive;
    bool is_layer;
} ImageWriter;

/* Takes `fd`, which is of an empty file. Below, -EINVAL means that the tar is at fault. */
int image_writer_open(ImageWriter *writer, int fd, const ImageNeeds *needs, uint64_t size_max, Error *error);

/* In a layer, an entry replaces whatever had its name, a whole folder too. Its whiteouts are passed over. */
int image_writer_add_tar(ImageWriter *writer, Archive *archive, bool is_layer, Error *error);

/* A layer's whiteouts hide only what is below it, so apply them all before adding it. */
int image_writer_apply_whiteout(ImageWriter *writer, const char *path, Error *error);

/* A file of root's, in the root. */
int image_writer_add_text(ImageWriter *writer, const char *name, const char *text, Error *error);

int image_writer_finish(ImageWriter *writer, Error *error);
void image_writer_done(ImageWriter *writer);
