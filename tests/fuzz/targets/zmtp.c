/* What anybody may send to the link's port, at each stage of a connection, and what a node may put in a box. */
#include "lib/link/zmtp.h"

#include <sodium.h>

#include "tests/fuzz/target.h"

#define SESSION_KEY "not known"

static bool admits(const char *key, void *userdata) {
    abort();
}

static const ZmtpServer server = {.secret.bytes = "not known", .message_size_max = KIB, .admits = admits};

/* Nothing here was sealed with a key that the server has, so nothing may get in. */
static void feed(Zmtp *zmtp, const uint8_t *data, size_t size) {
    _cleanup_free_ uint8_t *input = xmemdup(data, size);
    _cleanup_buffer_ Buffer output = BUFFER(KIB);
    ZmtpStep step = {0};

    for (size_t offset = 0;
         zmtp_take(zmtp, &server, input + offset, size - offset, &output, &step) == 0 && step.taken > 0;) {
        offset += step.taken;
        promise(offset <= size && !step.message);
    }
    promise(output.size == 0);
    zmtp_done(zmtp);
}

/* The server's public key is no secret, so anybody can get this far. */
static Zmtp say_hello(void) {
    static const LinkKey own = {.bytes = "a stranger's"};
    static const uint8_t nonce[] = "CurveZMQHELLO---\0\0\0\0\0\0\0\1", zeros[64];
    static uint8_t hello[202] = "\x04\xc8\x05HELLO\x01";
    static bool is_sealed;
    _cleanup_free_ uint8_t *input = NULL;
    _cleanup_buffer_ Buffer output = BUFFER(KIB);
    Zmtp zmtp = {.stage = ZMTP_AWAITS_HELLO};

    if (!TAKE_VALUE(is_sealed, true)) {
        LinkKey public = link_key_public(&own), theirs = link_key_public(&server.secret);
        uint8_t *box = mempcpy(mempcpy(hello + 82, &public, sizeof(public)), nonce + 16, 8);

        promise(crypto_box_easy(box, zeros, sizeof(zeros), nonce, theirs.bytes, own.bytes) == 0);
    }

    input = xmemdup(hello, sizeof(hello));
    promise(zmtp_take(&zmtp, &server, input, sizeof(hello), &output, &(ZmtpStep){0}) == 0);
    promise(zmtp.stage == ZMTP_AWAITS_INITIATE);
    return zmtp;
}

/* The first byte is the frame's flags. It is read as it was sent, and only once. */
static void feed_sealed(const uint8_t *data, uint8_t size) {
    static const uint8_t nonce[] = "CurveZMQMESSAGEC\0\0\0\0\0\0\0\1", head[18] = "\0\0\x07MESSAGE\0\0\0\0\0\0\0\1";
    _cleanup_(zmtp_done) Zmtp zmtp = {.stage = ZMTP_OPEN, .session_key = SESSION_KEY};
    size_t length = sizeof(head) + crypto_box_MACBYTES + size;
    _cleanup_free_ uint8_t *frame = xcalloc(1, length), *again = NULL;
    ZmtpStep step = {0};
    int r;

    crypto_box_easy_afternm(mempcpy(frame, head, sizeof(head)), data, size, nonce, zmtp.session_key);
    frame[1] = (uint8_t)(length - 2);
    again = xmemdup(frame, length);

    r = zmtp_take(&zmtp, &server, frame, length, NULL, &step);
    promise((r == 0) == (size > 0 && data[0] % 2 == 0));
    promise(!step.message || (step.message_size + 1 == size && memcmp(step.message, data + 1, step.message_size) == 0));
    promise(zmtp_take(&zmtp, &server, again, length, NULL, &step) < 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Zmtp greeted = say_hello();

    feed(&(Zmtp){.stage = ZMTP_AWAITS_GREETING}, data, size);
    feed(&greeted, data, size);
    feed(&(Zmtp){.stage = ZMTP_OPEN, .session_key = SESSION_KEY}, data, size);
    feed_sealed(data, (uint8_t)MIN(size, 200));
    return 0;
}
