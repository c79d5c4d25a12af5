/* Signing in to the dashboard. A session can only read, so no other site can make a browser do anything with it.
 *
 * It needs no storing. Its proof is a MAC over who signed in, its end, and a random latch. The browser keeps the proof
 * where no script can read it, and the latch where the page can delete it. So signing out needs no coordinator. */
#pragma once

#include "coordinator/access/caller.h"
#include "coordinator/access/keys.h"

#define TOKEN_SESSION_USEC (7 * USEC_PER_DAY)

typedef struct Session {
    char *proof, *latch;
    usec_t lifetime_usec;
} Session;

/* Somebody for whom the identity provider has vouched. */
typedef struct Person {
    char *subject, *name;
    Role role;
} Person;

/* With a viewer's rights. It ends with the caller's token. */
int session_open(Fleet *fleet, const Caller *caller, const Keys *keys, Session *ret, Error *error);

/* `realm` stands for the settings that let the person in. The session ends when it changes. */
Session session_open_for_person(Fleet *fleet, const Keys *keys, const Person *person, const char *realm,
                                usec_t lifetime);

/* Fills in `caller`. Fails with -ENOKEY, and says why the session has ended. */
int session_authenticate(const Fleet *fleet, const Keys *keys, const Session *session, const char *realm,
                         Caller *caller, Error *error);

/* A MAC under the sessions' key, in base64 for URLs. Each use has its own label. */
char *session_mac(const Keys *keys, const char *label, const char *text);

void session_done(Session *session);
void person_done(Person *person);
