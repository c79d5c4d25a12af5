#include "lib/edge/previews.h"

#include <netinet/tcp.h>

#include "lib/base/text.h"
#include "lib/edge/visit.h"
#include "lib/link/ticket.h"

#define KEPT_USEC (10 * USEC_PER_MINUTE)

/* Each costs the coordinator a signature a second, and a visitor can make up labels for a sandbox's ports. One that is
 * not kept is asked about at each visit. */
#define KNOWN_MAX 4096
#define KNOWN_PER_SANDBOX_MAX 16

typedef struct Known {
    PreviewPermit *permit;
    usec_t heard_usec, visited_usec;
} Known;

static void forget(Previews *previews, const char *label) {
    _cleanup_free_ Known *known = map_remove(&previews->known, label);

    if (known)
        message_free(known->permit);
}

static void on_head(Visit *visit) {
    Previews *previews = visit->previews;
    Known *known = map_get(&previews->known, visit->label);
    usec_t now = now_monotonic();

    if (!known || now > known->heard_usec + TICKET_USEC) {
        previews->on_question(previews->userdata);
        return;
    }

    known->visited_usec = now;
    visit_take_permit(visit, known->permit);
}

void previews_list_questions(Previews *previews, bool is_whole, Vector *labels) {
    MAP_FOREACH(const Known, known, &previews->known)
        if (is_whole)
            strings_add(labels, known->permit->label);

    VECTOR_FOREACH(const Visit, visit, &previews->visits)
        if (visit->stage == VISIT_AWAITING_PERMIT)
            strings_add(labels, visit->label);
}

static bool has_room_for(const Previews *previews, const char *sandbox) {
    size_t count = 0;

    MAP_FOREACH(const Known, known, &previews->known)
        count += streq(known->permit->permit->whereabouts->sandbox, sandbox);
    return previews->known.count < KNOWN_MAX && count < KNOWN_PER_SANDBOX_MAX;
}

static void remember(Previews *previews, const PreviewPermit *permit) {
    const Known *old = map_get(&previews->known, permit->label);
    usec_t now = now_monotonic();
    Known known = {.heard_usec = now, .visited_usec = old ? old->visited_usec : now};
    bool is_new = !old;

    forget(previews, permit->label);
    if (permit->permit->failure < 0 || now > known.visited_usec + KEPT_USEC ||
        (is_new && !has_room_for(previews, permit->permit->whereabouts->sandbox)))
        return;

    known.permit = message_clone(permit);
    map_put(&previews->known, known.permit->label, xmemdup(&known, sizeof(known)));
}

void previews_take_permit(Previews *previews, const PreviewPermit *permit) {
    if (!permit->permit || (permit->permit->failure >= 0 && (!permit->spec || !permit->permit->whereabouts)))
        return;

    remember(previews, permit);
    VECTOR_FOREACH(Visit, visit, &previews->visits)
        if (visit->stage == VISIT_AWAITING_PERMIT && streq(visit->label, permit->label))
            visit_take_permit(visit, permit);
}

static void on_tick(void *userdata) {
    Previews *previews = userdata;

    strangers_drop_late(&previews->strangers);
    for (size_t i = previews->visits.count; i-- > 0;)
        visit_check_time(previews->visits.items[i], now_monotonic());
}

void previews_take_connection(Previews *previews, int fd) {
    visit_open(previews, fd, on_head);
}

static void on_connection(int fd, void *userdata) {
    Previews *previews = userdata;

    if (previews->sort_connection)
        previews->sort_connection(fd, previews->sorter);
    else
        previews_take_connection(previews, fd);
}

static int give_certificate(gnutls_session_t session, const gnutls_datum_t *issuers, int issuer_count,
                            const gnutls_pk_algorithm_t *algorithms, int algorithm_count,
                            gnutls_pcert_st **ret_certificate, unsigned *ret_count, gnutls_privkey_t *ret_key) {
    const TlsIdentity *identity = gnutls_session_get_ptr(session);

    *ret_certificate = identity->chain;
    *ret_count = identity->chain_length;
    *ret_key = identity->key;
    return 0;
}

static int load_identity(Previews *previews, Error *error) {
    PreviewSettings *settings = previews->settings;
    _cleanup_free_ char *name = xasprintf("*.%.*s", (int)strcspn(settings->origin, ":"), settings->origin);
    int r;

    if (previews->identity.key)
        return 0;
    if (!settings->files.certificate_path)
        return tls_identity_generate(&previews->identity, "Refit previews", name, NULL, error);

    r = tls_files_load(&settings->files, &previews->identity, error);
    if (r < 0)
        return r;

    tls_files_follow(&settings->files, previews->event);
    return 0;
}

int previews_listen(Previews *previews, Error *error) {
    int listen_fd, r;

    if (previews->credentials)
        return 0;

    r = load_identity(previews, error);
    if (r < 0)
        return r;

    listen_fd = address_listen(&previews->settings->address, error);
    if (listen_fd < 0)
        return error_prefix(error, -EBUSY, "cannot serve previews at `preview_listen`");

    /* Connections inherit these. */
    setsockopt(listen_fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(listen_fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){60}, sizeof(int));
    setsockopt(listen_fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));

    gnutls_certificate_allocate_credentials(&previews->credentials);
    gnutls_certificate_set_retrieve_function2(must(previews->credentials), give_certificate);
    previews->turnstile = (Turnstile){.listen_fd = listen_fd, .on_connection = on_connection, .userdata = previews};
    turnstile_start(&previews->turnstile, previews->event);
    watch_every(&previews->tick, previews->event, USEC_PER_SEC, on_tick, previews);
    return 0;
}
