/* The fleet in memory. The rules do no I/O: they change a record here, and save it. That tells one observer, which
 * stores the change and passes it on. */
#pragma once

#include "coordinator/model/record.h"
#include "lib/base/sorted-map.h"

typedef enum Change {
    CHANGE_SAVED,
    CHANGE_TOUCHED, /* nothing that is stored has changed */
    CHANGE_LEAVING, /* of a sandbox that its node is about to lose to another; it is saved next */
    CHANGE_DELETED
} Change;

/* One owner's part of the policy log. */
typedef struct TrafficShare {
    Map lines; /* by id */
    size_t cursor;
    char owner[];
} TrafficShare;

typedef struct Fleet {
    Identity *identity;
    StoredKeys *keys;
    Map tokens;                                        /* by hash */
    Map tenants, tenants_by_name;                      /* by id, and name */
    Map nodes, nodes_by_key, nodes_by_token;           /* by name, link key and token hash */
    Map quarantined_by_key, quarantined_by_token;      /* nodes whose keys serve only to be told so */
    Map kernels, revocations;                          /* by digest */
    Map images, channels, feeds, policies, secrets;    /* by name */
    Map sandboxes;                                     /* by id */
    SortedMap sandboxes_by_name;                       /* by full name, with the marks of marks.h */
    Map profiles, tracked, decisions, traffic, alarms; /* by id */
    Map traffic_shares;                                /* by owner: those that have any */
    Map bookmarks;                                     /* by webhook */
    Map containments;                                  /* by CVE */
    Map slots;                                         /* by id: the sandboxes that hold one */
    Map quarantined;                                   /* by id: the sandboxes that are */
    Map custody;                                       /* by id */
    Map relocations, host_releases;                    /* by id */
    Map previews;                                      /* by label */
    bool are_transits_settled;                         /* see fleet/relocations.c */
    size_t narrowed_policies_max;                      /* past which those that nothing uses are dropped */
    Map narrowed_policies;                             /* by the digests that they were made from */
    Map loads;                                         /* by owner; see access/load.h */
    Vector tenants_with_unsaved_usage;
    Vector events;                              /* the newest, in order of id */
    Vector rollouts, incidents, rotations;      /* in order of id, from 1 */
    Vector drills;                              /* the incidents that are drills, until they are cleared away */
    uint64_t running, not_answering, contained; /* sandboxes */
    uint64_t in_state[SANDBOX_STATE_COUNT];
    uint64_t last_sandbox_number;
    bool has_containment;                 /* some kernel has */
    uint64_t denial_burst;                /* how many denials raise an alarm; 0 for no number */
    usec_t next_expiry_usec;              /* when the nodes' are next worth a look */
    size_t expiry_cursor, traffic_cursor; /* see fleet/expiry.c, and fleet/traffic.c */
    usec_t outage_usec;    /* monotonic: when most nodes were last silent at once; a node's silence counts from then */
    size_t plan_nodes_max; /* see rollout/pace.h; 0 for any number */
    Clock tended;          /* when slots were last tended */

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

/* Before and after a sandbox's placement changes. The second saves it. */
void fleet_take_off_node(Fleet *fleet, Sandbox *sandbox);
void fleet_put_on_node(Fleet *fleet, Sandbox *sandbox);

/* After the labels of a sandbox in the fleet have changed. */
void fleet_mark_sandbox(Fleet *fleet, Sandbox *sandbox);

/* Before a node's keys or its service change. fleet_add() then indexes it afresh. */
void fleet_forget_node_keys(Fleet *fleet, const Node *node);

/* For a sandbox that no longer has the profile. The last one deletes it. */
void fleet_release_profile(Fleet *fleet, const Profile *profile);

/* After a policy, or what a secret grants, has changed. */
void fleet_refresh_profiles(Fleet *fleet);

/* The drill that has a sandbox, a policy or a secret of this name, or NULL. */
const Incident *fleet_find_drill(const Fleet *fleet, const char *name);

void fleet_done(Fleet *fleet);
