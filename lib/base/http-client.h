/* One blocking HTTP request, over libcurl. Event loops run it on a worker. */
#pragma once

#include <stdatomic.h>

#include "lib/base/buffer.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/vector.h"

/* What a server said of a file's version. Each is "" if it said nothing. */
typedef struct HttpValidators {
    char etag[256], last_modified[64];
} HttpValidators;

/* Keeps a connection from one call to the next, for one thread at a time. Zeroed, it has none yet. */
typedef struct HttpSession {
    void *curl;
} HttpSession;

typedef struct HttpCall {
    const char *method; /* GET if NULL */
    const char *url;
    const char *bearer;
    const char *name;      /* for errors, where the URL is a secret */
    const Vector *headers; /* more of them, as whole lines */

    /* The SHA-256 of the server's public key. With one, the server is known by it alone and
     * is dialled directly. With none, the system's CAs and proxy settings apply, and a GET follows redirects. */
    const uint8_t *pin;
    bool trusts_anyone;  /* as with a pin that any key matches: only for what carries its own proof */
    const char *ca_path; /* in the place of the system's CAs */

    /* For a URL that someone else chose. If set, the call and its redirects reach only public addresses and these
     * hosts, or end with -EPERM. */
    const Vector *inner_hosts;

    const char *json_body, *form_body;
    const char *upload_path;
    const Buffer *binary_body;

    /* Gives the next of a body that is sent as it comes, 0 at its end, or a negative errno to break the call off. */
    ssize_t (*on_upload)(void *target, size_t room, void *userdata);
    uint64_t resume_offset;

    const char *unix_socket; /* to dial instead of the URL's host */
    usec_t timeout_usec, connect_timeout_usec;
    bool is_patient;      /* the server may be silent for any time */
    bool is_hasty;        /* for api_call(): a refusal for its rate is final */
    bool *was_sent;       /* if it stays false, the server has seen nothing of the request */
    long *status;         /* may be NULL; it gets the status of a reply that is broken off, too */
    usec_t silence_usec;  /* if not 0: the server is given up after this long with nothing for `on_data` */
    HttpSession *session; /* may be NULL */

    /* Receives the body of a 2xx reply instead of HttpReply. A negative return ends the call, and is its result. */
    int (*on_data)(const void *data, size_t size, void *userdata);
    void *userdata;
    uint64_t size_max; /* -EFBIG at once if the reply announces more; with 0, `on_data` takes any size */

    const atomic_bool *cancelled;

    /* Makes the request conditional, and is brought up to date by a 200. */
    HttpValidators *validators;
} HttpCall;

#define HTTP_REPLY_SIZE_MAX (256 * MIB)

typedef struct HttpReply {
    long status;
    Buffer body;
} HttpReply;

/* Any status is a success. -ENOTCONN if the server could not be reached or went away. */
int http_call(const HttpCall *call, HttpReply *ret, Error *error);
void http_reply_done(HttpReply *reply);

/* Saves a 200 reply of up to `limit` bytes. `path` appears whole or not at all.
 * -EALREADY if the call's validators still hold. */
int http_download(const HttpCall *call, const char *path, uint64_t limit, Error *error);

/* Adds to `path` what it lacks, and leaves it as far as it got. The caller checks the whole. */
int http_download_rest(const HttpCall *call, const char *path, uint64_t limit, Error *error);

bool is_http_url(const char *text);
bool url_has_credentials(const char *url);
char *url_escape(const char *text);
char *url_unescape(const char *text); /* NULL if it stands for a NUL */

/* Checks a URL of the form https://HOST[:PORT], and gives its host. `ret_host` may be NULL. */
int url_parse_origin(const char *url, char **ret_host, Error *error);
