/* How a commit's message says which commit it is, and which it reverts. */
#pragma once

/* Each gives the start of a commit id within the line, or NULL. A reverted one may be short. They know the forms of
 * git, of the stable trees and of Debian. A diff's own lines match none. */
const char *line_names_own_commit(const char *line);
const char *line_names_reverted_commit(const char *line);
