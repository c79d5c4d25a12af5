/* The fleet in memory. The rules do no I/O: they change a record here, and save it. That tells one observer, which
 * stores the change and passes it on. */
#pragma once

#include "coordinator/model/record.h"

typedef enum Change {
    CHANGE_SAVED,
    CHANGE_TOUCHED, /* nothing that is stored has changed */
    CHANGE_DELETED
} Change;

typedef struct Fleet {
    Identity *identity;
    StoredKeys *keys;
    Map tokens;                                        /* by hash */
    Map nodes, nodes_by_key, nodes_by_token;           /* by name, link key and token hash */
    Map quarantined_by_key, quarantined_by_token;      /* nodes whose keys serve only to be told so */
    Map kernels, revocations;                          /* by digest */
    Map images, channels, feeds, policies, secrets;    /* by name */
    Map sandboxes, sandboxes_by_name;                  /* by id, and name */
    Map profiles, tracked, decisions, traffic, alarms; /* by id */
    Map bookmarks;                                     /* by webhook */
    Map containments;                                  /* by CVE */
    Map slots;                                         /* by id: the sandboxes that hold one */
    Map quarantined;                                   /* by id: the sandboxes that are */
    Map custody;                                       /* by id */
    Map narrowed_policies;                             /* by the digests that they were made from */
    Vector events;                                     /* the newest, in order of id */
    Vector rollouts, incidents, rotations;             /* in order of id, from 1 */
    Vector drills;                                     /* the incidents that are drills, until they are cleared away */
    uint64_t running, failed;                          /* sandboxes */
    uint64_t last_sandbox_number;
    bool has_containment;    /* some kernel has */
    uint64_t denial_burst;   /* how many denials raise an alarm; 0 for no number */
    usec_t next_expiry_usec; /* no sandbox's time to live or hold ends before this */
    usec_t outage_usec; /* monotonic: when most nodes were last silent at once; a node's silence counts from then */

    void (*observer)(Change change, RecordKind kind, void *record, void *userdata);
    Clock (*clock)(void *userdata); /* NULL for the real one */
    void *userdata;
} Fleet;

Clock fleet_now(const Fleet *fleet);

/* Takes a record into the fleet's indexes: a stored one at start, in the order of RecordKind, or a new one. */
int fleet_index(Fleet *fleet, RecordKind kind, void *record, Error *error);

/* fleet_index() and fleet_save() for a new record. */
void fleet_add(Fleet *fleet, RecordKind kind, void *record);
void fleet_save(Fleet *fleet, RecordKind kind, void *record);
void fleet_touch(Fleet *fleet, RecordKind kind, void *record);

/* Not for nodes, nor for what is in a vector, but that the caller takes an event off its list. Frees the record. */
void fleet_delete(Fleet *fleet, RecordKind kind, void *record);

/* Before a node's keys or its service change. fleet_add() then indexes it afresh. */
void fleet_forget_node_keys(Fleet *fleet, const Node *node);

/* For a sandbox that no longer has the profile. The last one deletes it. */
void fleet_release_profile(Fleet *fleet, const Profile *profile);

/* After a policy, or what a secret grants, has changed. */
void fleet_refresh_profiles(Fleet *fleet);

/* The drill that has a sandbox, a policy or a secret of this name, or NULL. */
const Incident *fleet_find_drill(const Fleet *fleet, const char *name);

void fleet_done(Fleet *fleet);
