/* Splits a table or a list into rows of cells, with commas, semicolons, tabs or bars between them. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/vector.h"

/* `cells` are strings that the callee may change. A negative return stops the reading. */
typedef int (*RowHandler)(Vector *cells, void *userdata, Error *error);

/* Leaves out comments, and rows with no letter or digit. An error names the line on which its row starts. */
int rows_read(char *text, RowHandler on_row, void *userdata, Error *error);
