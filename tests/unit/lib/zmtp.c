/* The link's handshake, against a client that can get each part wrong. The whole-system tests have libzmq as the
 * client. */
#include "lib/link/zmtp.h"

#include <sodium.h>

#include "lib/base/base64.h"
#include "tests/unit/test.h"

typedef enum Fault {
    NO_FAULT,
    HELLO_FOR_ANOTHER_SERVER,
    WRONG_COOKIE,
    CLAIMS_ANOTHER_KEY,
    VOUCHES_FOR_ANOTHER_CONNECTION,
    VOUCHES_TO_ANOTHER_SERVER,
    IS_UNKNOWN,
} Fault;

typedef struct Pair {
    ZmtpServer server;
    Zmtp zmtp;
    Buffer output;
    ZmtpStep step;
    uint8_t frame[512];

    Fault fault;
    LinkKey secret, transient, server_transient;
    uint8_t cookie[96];
} Pair;

static void pair_done(Pair *pair) {
    zmtp_done(&pair->zmtp);
    buffer_done(&pair->output);
}

static bool admits(const char *key, void *pair) {
    return ((Pair *)pair)->fault != IS_UNKNOWN;
}

/* Of a body that lies after the room for a long frame's head. */
static int send_frame(Pair *pair, const uint8_t *end) {
    size_t size = (size_t)(end - pair->frame) - 9;

    memcpy(pair->frame, (uint8_t[]){2, 0, 0, 0, 0, 0, 0, (uint8_t)(size >> 8), (uint8_t)size}, 9);
    buffer_consume(&pair->output, pair->output.size);
    return zmtp_take(&pair->zmtp, &pair->server, pair->frame, size + 9, &pair->output, &pair->step);
}

/* Writes the part of the nonce that follows its label, which is all zeros but for `count`, and then the box. */
static uint8_t *put_box(uint8_t *end, const char *label, uint8_t count, const void *text, size_t size,
                        const LinkKey *to, const LinkKey *from) {
    uint8_t nonce[crypto_box_NONCEBYTES] = {[crypto_box_NONCEBYTES - 1] = count};

    memcpy(nonce, label, strlen(label) + 1);
    end = mempcpy(end, nonce + strlen(label), sizeof(nonce) - strlen(label));
    assert_int_equal(crypto_box_easy(end, text, size, nonce, to->bytes, from->bytes), 0);
    return end + crypto_box_MACBYTES + size;
}

static int say_hello(Pair *pair) {
    LinkKey public = link_key_public(&pair->transient);
    uint8_t *end = mempcpy(&pair->frame[9], (uint8_t[80]){"\x05HELLO\x01"}, 80), nonce[24] = "WELCOME-", text[128];
    const uint8_t *welcome;
    int r;

    end = mempcpy(end, &public, sizeof(public));
    r = send_frame(pair,
                   put_box(end, "CurveZMQHELLO---", 1, (uint8_t[64]){0}, 64,
                           pair->fault == HELLO_FOR_ANOTHER_SERVER ? &public : &pair->server.public, &pair->transient));
    if (r < 0)
        return r;

    welcome = (uint8_t *)pair->output.data + 2;
    memcpy(nonce + 8, welcome + 8, 16);
    assert_int_equal(
        crypto_box_open_easy(text, welcome + 24, 144, nonce, pair->server.public.bytes, pair->transient.bytes), 0);
    memcpy(&pair->server_transient, text, sizeof(LinkKey));
    memcpy(pair->cookie, text + sizeof(LinkKey), sizeof(pair->cookie));
    return 0;
}

static int initiate(Pair *pair) {
    LinkKey other = link_key_generate(),
            own = link_key_public(pair->fault == CLAIMS_ANOTHER_KEY ? &other : &pair->secret);
    LinkKey vouched[] = {link_key_public(pair->fault == VOUCHES_FOR_ANOTHER_CONNECTION ? &other : &pair->transient),
                         pair->fault == VOUCHES_TO_ANOTHER_SERVER ? other : pair->server.public};
    uint8_t text[128], *end = mempcpy(&pair->frame[9], "\x08INITIATE", 9);

    pair->cookie[0] ^= pair->fault == WRONG_COOKIE;
    end = mempcpy(end, pair->cookie, sizeof(pair->cookie));
    put_box(mempcpy(text, &own, sizeof(own)), "VOUCH---", 7, vouched, sizeof(vouched), &pair->server_transient,
            &pair->secret);
    return send_frame(
        pair, put_box(end, "CurveZMQINITIATE", 2, text, sizeof(text), &pair->server_transient, &pair->transient));
}

static int shake_hands(Pair *pair, Fault fault) {
    uint8_t greeting[64] = "\xff\0\0\0\0\0\0\0\0\x7f\x03\x01"
                           "CURVE";
    int r;

    *pair = (Pair){
        .server = {.secret = link_key_generate(), .message_size_max = 100, .admits = admits, .userdata = pair},
        .output = BUFFER(KIB),
        .fault = fault,
        .secret = link_key_generate(),
        .transient = link_key_generate(),
    };
    pair->server.public = link_key_public(&pair->server.secret);
    assert_ok(zmtp_take(&pair->zmtp, &pair->server, greeting, sizeof(greeting), &pair->output, &pair->step));

    r = say_hello(pair);
    if (r < 0)
        return r;

    return initiate(pair);
}

/* The text's first byte is its flags. */
static uint8_t *put_message(Pair *pair, const char *label, uint8_t count, const void *text, size_t size) {
    return put_box(mempcpy(&pair->frame[9], "\x07MESSAGE", 8), label, count, text, size, &pair->server_transient,
                   &pair->transient);
}

TEST(a_link_connection_is_known_by_the_key_that_vouched_for_it) {
    _cleanup_(pair_done) Pair pair = {0};
    LinkKey public;

    assert_ok(shake_hands(&pair, NO_FAULT));
    assert_ok(send_frame(&pair, put_message(&pair, "CurveZMQMESSAGEC", 3, "\0hi", 3)));

    public = link_key_public(&pair.secret);
    assert_taken_string(base64_encode(&public, sizeof(public)), pair.zmtp.peer);
    assert_int_equal(pair.step.message_size, 2);
    assert_memory_equal(pair.step.message, "hi", 2);
}

TEST(no_faulty_handshake_opens_a_link_connection) {
    for (Fault fault = HELLO_FOR_ANOTHER_SERVER; fault <= IS_UNKNOWN; fault++) {
        _cleanup_(pair_done) Pair pair = {0};

        assert_int_equal(shake_hands(&pair, fault), fault == IS_UNKNOWN ? -EACCES : -EBADMSG);
        require(pair.zmtp.stage != ZMTP_OPEN && isempty(pair.zmtp.peer));
    }
}

TEST(a_link_message_cannot_be_replayed_reflected_changed_or_too_long) {
    const struct {
        const char *label;
        uint8_t count, flags, flipped;
        size_t size;
        int result;
    } cases[] = {
        {.label = "CurveZMQMESSAGEC", .count = 9, .size = 101},
        {.label = "CurveZMQMESSAGEC", .count = 5, .size = 2, .result = -EPROTO},
        {.label = "CurveZMQMESSAGEC", .count = 4, .size = 2, .result = -EPROTO},
        {.label = "CurveZMQMESSAGES", .count = 6, .size = 2, .result = -EBADMSG},
        {.label = "CurveZMQMESSAGEC", .count = 6, .size = 2, .flipped = 1, .result = -EBADMSG},
        {.label = "CurveZMQMESSAGEC", .count = 6, .size = 2, .flags = 1, .result = -EPROTO},
        {.label = "CurveZMQMESSAGEC", .count = 6, .size = 0, .result = -EPROTO},
        {.label = "CurveZMQMESSAGEC", .count = 6, .size = 102, .result = -EMSGSIZE},
    };

    ARRAY_FOREACH(each, cases, ELEMENTSOF(cases)) {
        _cleanup_(pair_done) Pair pair = {0};
        uint8_t *end;

        assert_ok(shake_hands(&pair, NO_FAULT));
        assert_ok(send_frame(&pair, put_message(&pair, "CurveZMQMESSAGEC", 5, "\0", 1)));

        end = put_message(&pair, each->label, each->count, (uint8_t[128]){each->flags}, each->size);
        end[-1] ^= each->flipped;
        assert_int_equal(send_frame(&pair, end), each->result);
    }
}
