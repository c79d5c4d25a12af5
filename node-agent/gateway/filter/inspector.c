#include "node-agent/gateway/filter/inspector.h"

#include <sys/socket.h>

#include "lib/base/text.h"

#define SWITCHING "HTTP/1.1 101"

static char peeked[GREETING_SIZE_MAX];

static void clear_head(Inspector *inspector, const HttpHead *head) {
    inspector->up->cleared = head->size + head->body_size;
    inspector->expecting = head->is_chunked ? EXPECT_CHUNK : EXPECT_HEAD;
}

/* An upgrade is followed only in the first request, because only then is the first reply surely the answer to it. */
void inspector_start(Inspector *inspector, const HttpHead *head) {
    clear_head(inspector, head);
    if (head->upgrades && !head->is_chunked)
        inspector->expecting = EXPECT_UPGRADE;
}

void inspector_stop(Inspector *inspector) {
    inspector->expecting = EXPECT_ANYTHING;
    inspector->up->cleared = UINT64_MAX;
}

bool inspector_is_due(const Inspector *inspector) {
    return inspector->up->cleared == 0 && inspector->up->from->may_read && inspector->expecting != EXPECT_UPGRADE;
}

static int inspect_request(Inspector *inspector, const char *host) {
    Flow *up = inspector->up;
    int size = side_peek(up->from, peeked, sizeof(peeked)), r = size;
    static HttpHead head;
    bool is_last = false;

    if (size == 0) {
        up->cleared = 1;
        return 0;
    }

    /* The proxy was told to close after its one reply, and the guest then asks again. */
    if (size > 0 && inspector->has_no_tunnel && inspector->expecting == EXPECT_HEAD)
        return recv(up->from->fd, peeked, (size_t)size, 0) < 0 ? -errno : 0;

    if (size > 0 && inspector->expecting == EXPECT_CHUNK)
        r = http_chunk_read(peeked, (size_t)size, &up->cleared, &is_last);
    else if (size > 0 && inspector->expecting == EXPECT_CHUNK_END)
        r = http_chunk_end_read(peeked, (size_t)size, &up->cleared);
    else if (size > 0 && (r = http_head_read(peeked, (size_t)size, &head)) >= 0 && !streq(head.host, host))
        r = -EBADMSG;

    r = side_settle_wait(up->from, r);
    if (r < 0)
        up->cleared = 0;
    else if (inspector->expecting == EXPECT_HEAD)
        clear_head(inspector, &head);
    else if (inspector->expecting == EXPECT_CHUNK)
        inspector->expecting = is_last ? EXPECT_HEAD : EXPECT_CHUNK_END;
    else
        inspector->expecting = EXPECT_CHUNK;
    return r == -EAGAIN ? 0 : r;
}

static void inspect_upgrade(Inspector *inspector) {
    Side *server = inspector->up->to;
    int size = side_peek(server, peeked, strlen(SWITCHING));

    if (size == -EAGAIN || (size > 0 && size < (int)strlen(SWITCHING) && !server->has_hung_up)) {
        server->may_read = false;
        return;
    }

    inspector->expecting = EXPECT_HEAD;
    if (size == (int)strlen(SWITCHING) && memcmp(peeked, SWITCHING, strlen(SWITCHING)) == 0)
        inspector_stop(inspector);
}

int inspector_advance(Inspector *inspector, const char *host) {
    if (inspector->expecting == EXPECT_UPGRADE && inspector->up->to->may_read)
        inspect_upgrade(inspector);
    return inspector_is_due(inspector) ? inspect_request(inspector, host) : 0;
}
