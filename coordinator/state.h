/* How a coordinator comes by its state folder and its database, and by the right to write them. */
#pragma once

#include "coordinator/config.h"
#include "coordinator/store/driver.h"

/* Makes it the current folder, and locks it until the process ends. */
int state_enter(const CoordinatorConfig *config, bool create, Error *error);

typedef enum Purpose {
    TO_CREATE, /* there must be no fleet */
    TO_CHANGE, /* there must be no leader */
    TO_SERVE,  /* stands by for as long as another leads */
} Purpose;

/* Gives a connection that has the lead. */
int state_lead(const CoordinatorConfig *config, Purpose purpose, Database **ret, Error *error);

/* Fails if PostgreSQL is configured, and the state folder has a SQLite database as well. */
int state_check_no_other_fleet(const CoordinatorConfig *config, Error *error);

/* Fails unless this is a key to the secrets, and, where the database is shared, the fleet's. */
int state_check_key(Database *database, const char *path, Error *error);
