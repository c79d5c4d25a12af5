/* Serves previews: HTTPS at LABEL.DOMAIN, passed on to a port in a sandbox. A visit is one connection, and one task.
 *
 * It keeps the permit of each preview that was visited lately, so that those go on while the coordinator is away. */
#pragma once

#include "lib/edge/preview-server.h"

/* Does nothing if it listens already. */
int previews_listen(Previews *previews, Error *error);

/* Takes `fd`. */
void previews_take_connection(Previews *previews, int fd);

/* Adds the labels that the coordinator should be asked about. */
void previews_list_questions(Previews *previews, bool is_whole, Vector *labels);
void previews_take_permit(Previews *previews, const PreviewPermit *permit);
