#include "coordinator/console.h"

#include <stdio.h>

#include "coordinator/access/tokens.h"
#include "coordinator/journal/audit.h"
#include "coordinator/kernels/channels.h"
#include "coordinator/model/paths.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

/* The token goes to a file and not to standard output, which often ends up in a log. */
static int issue_admin_token(Coordinator *coordinator, bool json, Error *error) {
    _cleanup_free_ char *text = NULL, *line = NULL, *path = NULL, *report = NULL;
    _cleanup_json_ json_t *result = NULL;
    bool has_replaced;
    int r;

    r = token_reset_admin(&coordinator->fleet, &coordinator->keys.pin, &text, error);
    if (r < 0)
        return r;

    has_replaced = r > 0;
    line = xasprintf("%s\n", text);
    r = file_write_text(ADMIN_TOKEN_PATH, line, 0600, error);
    if (r < 0)
        return r;

    r = store_commit(coordinator->store, error);
    if (r < 0)
        return r;

    path = must(realpath(ADMIN_TOKEN_PATH, NULL));
    result = json_build("{ss so}", "fleet", coordinator->fleet.identity->fleet, "admin_token_file", json_text(path));
    if (json)
        report = json_format(result, true);
    else
        report = xasprintf("The admin token is in %s.%s", path, has_replaced ? " The old one no longer works." : "");
    puts(report);
    return 0;
}

int console_create_fleet(Coordinator *coordinator, bool json, Error *error) {
    const Caller console = caller_system(ACTOR_CONSOLE);
    Identity *identity;
    Channel *channel;
    int r;

    r = coordinator_open(coordinator, TO_CREATE, error);
    if (r < 0)
        return r;

    identity = record_new(RECORD_IDENTITY);
    string_replace(&identity->fleet, id_random().hex);
    fleet_add(&coordinator->fleet, RECORD_IDENTITY, identity);
    r = channel_create(&coordinator->fleet, &console, DEFAULT_CHANNEL, "", &channel, error);
    if (r < 0)
        return r;

    r = coordinator_load_keys(coordinator, error);
    if (r < 0)
        return r;

    r = coordinator_open_vault(coordinator, error);
    if (r < 0)
        return r;

    return issue_admin_token(coordinator, json, error);
}

int console_recover_admin(Coordinator *coordinator, bool json, Error *error) {
    int r;

    r = coordinator_open(coordinator, TO_CHANGE, error);
    if (r < 0)
        return r;

    r = coordinator_load_keys(coordinator, error);
    if (r < 0)
        return r;

    return issue_admin_token(coordinator, json, error);
}

int console_recover_key(Coordinator *coordinator, bool json, Error *error) {
    Caller console = caller_system(ACTOR_CONSOLE);
    int r;

    r = coordinator_open(coordinator, TO_CHANGE, error);
    if (r < 0)
        return r;

    string_replace(&coordinator->fleet.identity->key_hash, "");
    console.action = "recover";
    caller_audit(&coordinator->fleet, &console, "at-rest-key");
    r = store_commit(coordinator->store, error);
    if (r < 0)
        return r;

    puts(json ? "{}" : "The next coordinator to lead makes its key the fleet's.");
    return 0;
}
