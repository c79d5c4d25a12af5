/* Copies a fleet from one database to another, of either kind. */
#pragma once

#include "coordinator/store/driver.h"

/* 1 if it holds a fleet. Refuses a database from a newer Refit, and changes nothing. */
int database_has_fleet(Database *database, Error *error);

/* All or nothing, with the state folder's files if `to` is shared. `from` is up to date, and `to` holds no fleet. */
int database_copy(Database *from, Database *to, Error *error);

/* Fails unless each kernel and image that it names is below `folder`, and whole. */
int database_check_files(Database *database, const char *folder, Error *error);
