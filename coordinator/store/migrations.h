/* The database's schema, as a list of steps. A step that has been released is never changed. */
#pragma once

#include "coordinator/store/driver.h"

/* Ends with NULL. Step N takes the schema from version N to N + 1. */
extern const char *const migrations[];

/* Runs each missing step in a transaction of its own. A newer database is refused untouched. */
int migrations_apply(Database *database, const char *const *steps, Error *error);

/* Changes nothing. Gives the number of steps that the database has had, and fails if that is more than there are. */
int migrations_check(Database *database, const char *const *steps, Error *error);
