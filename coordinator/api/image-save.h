/* Makes an image of a sandbox. Its guest sends its files as a tar, which is then imported like any upload. */
#pragma once

#include "coordinator/api/request.h"

int image_save(Request *request);

/* The Renderer of an import. It is in images.c. */
int image_render_imported(Request *request, int is_new, const void *image);
