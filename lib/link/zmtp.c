#include "lib/link/zmtp.h"

#include <endian.h>
#include <sodium.h>

#include "lib/base/base64.h"
#include "lib/base/text.h"

#define FLAG_MORE 1
#define FLAG_LONG 2
#define FLAG_COMMAND 4
#define BOXED_FLAG_COMMAND 2

#define MAC_BYTES crypto_box_MACBYTES
#define HAS_NAME(command, text) (memcmp((command)->name, text, sizeof((command)->name)) == 0)

/* These lie as they do on the wire. A box is a MAC and then what it encrypts. */
typedef struct Greeting {
    uint8_t start, padding[8], end, major, minor;
    char mechanism[20];
    uint8_t is_server, filler[31];
} Greeting;

typedef struct Hello {
    char name[6];
    uint8_t major, minor, padding[72];
    LinkKey client_transient;
    uint8_t nonce[8], mac[MAC_BYTES], zeros[64];
} Hello;

typedef struct Welcome {
    char name[8];
    uint8_t nonce[16], mac[MAC_BYTES];
    LinkKey server_transient;
    uint8_t cookie[96];
} Welcome;

typedef struct Initiate {
    char name[9];
    uint8_t cookie[96], nonce[8], mac[MAC_BYTES];
    LinkKey client;
    uint8_t vouch_nonce[16], vouch_mac[MAC_BYTES];
    LinkKey vouched_transient, vouched_server;
    uint8_t metadata[];
} Initiate;

#define METADATA "\x0bSocket-Type\0\0\0\x06ROUTER"

typedef struct Ready {
    char name[6];
    uint8_t nonce[8], mac[MAC_BYTES];
    char metadata[sizeof(METADATA) - 1];
} Ready;

typedef struct Message {
    char name[8];
    uint8_t nonce[8], mac[MAC_BYTES];
    uint8_t flags, data[];
} Message;

static_assert(sizeof(Greeting) == 64 && sizeof(Hello) == 200 && sizeof(Welcome) == 168 && sizeof(Initiate) == 257,
              "the sizes are the RFCs'");

/* The RFC's cookie lets a server forget these. This one keeps them, so its cookie is only random. */
typedef struct ZmtpHandshake {
    LinkKey client_transient, transient_secret;
    uint8_t cookie[96];
} ZmtpHandshake;

typedef struct Nonce {
    uint8_t bytes[crypto_box_NONCEBYTES];
} Nonce;

/* The label says what a box is for, so that none can be passed off as another. `sent` is the rest, from the wire. */
static Nonce make_nonce(const char *label, const uint8_t *sent) {
    size_t length = strlen(label);
    Nonce nonce;

    memcpy(mempcpy(nonce.bytes, label, length), sent, sizeof(nonce) - length);
    return nonce;
}

/* In place, from the end of the MAC up to `end`. */
static void close_box(const uint8_t *key, Nonce nonce, uint8_t *mac, const void *end) {
    uint8_t *text = mac + MAC_BYTES;

    crypto_box_detached_afternm(text, mac, text, (size_t)((const uint8_t *)end - text), nonce.bytes, key);
}

static bool open_box(const uint8_t *key, Nonce nonce, uint8_t *mac, const void *end) {
    uint8_t *text = mac + MAC_BYTES;

    return crypto_box_open_detached_afternm(text, text, mac, (size_t)((const uint8_t *)end - text), nonce.bytes, key) ==
           0;
}

static uint64_t read_number(const uint8_t *bytes) {
    uint64_t number;

    memcpy(&number, bytes, sizeof(number));
    return be64toh(number);
}

static void write_number(uint8_t *bytes, uint64_t number) {
    memcpy(bytes, &(uint64_t){htobe64(number)}, sizeof(number));
}

/* Each of the client's must be greater than its last, so that nothing can be replayed. */
static bool take_nonce(Zmtp *zmtp, const uint8_t *nonce) {
    uint64_t number = read_number(nonce);

    return number > TAKE_VALUE(zmtp->received_nonce, number);
}

static int append_head(Buffer *output, uint8_t flags, size_t size) {
    uint8_t head[9] = {flags, (uint8_t)size};

    if (size <= UINT8_MAX)
        return buffer_append(output, head, 2);

    head[0] |= FLAG_LONG;
    write_number(&head[1], size);
    return buffer_append(output, head, sizeof(head));
}

static int append_command(Buffer *output, const void *command, size_t size) {
    int r;

    r = append_head(output, FLAG_COMMAND, size);
    if (r < 0)
        return r;

    return buffer_append(output, command, size);
}

void zmtp_greet(Buffer *output) {
    const Greeting greeting = {.start = 0xff, .end = 0x7f, .major = 3, .mechanism = "CURVE", .is_server = true};

    buffer_append(output, &greeting, sizeof(greeting));
}

static int take_greeting(Zmtp *zmtp, const Greeting *greeting) {
    if (greeting->start != 0xff || greeting->end != 0x7f || greeting->major < 3 ||
        strncmp(greeting->mechanism, "CURVE", sizeof(greeting->mechanism)) != 0)
        return -EPROTO;

    zmtp->stage = ZMTP_AWAITS_HELLO;
    return 0;
}

/* The client shows that it knows the server's key, and each gives the other a key for this connection alone. */
static int take_hello(Zmtp *zmtp, const ZmtpServer *server, Hello *hello, size_t size, Buffer *output) {
    Welcome welcome = {0};
    ZmtpHandshake *handshake;

    if (size != sizeof(Hello) || !HAS_NAME(hello, "\x05HELLO") || hello->major != 1 || hello->minor != 0 ||
        !take_nonce(zmtp, hello->nonce))
        return -EPROTO;
    if (crypto_box_beforenm(zmtp->session_key, hello->client_transient.bytes, server->secret.bytes) < 0 ||
        !open_box(zmtp->session_key, make_nonce("CurveZMQHELLO---", hello->nonce), hello->mac, hello + 1))
        return -EBADMSG;

    handshake = zmtp->handshake = new0(ZmtpHandshake);
    handshake->client_transient = hello->client_transient;
    crypto_box_keypair(welcome.server_transient.bytes, handshake->transient_secret.bytes);
    randombytes_buf(handshake->cookie, sizeof(handshake->cookie));

    memcpy(welcome.name, "\x07WELCOME", sizeof(welcome.name));
    memcpy(welcome.cookie, handshake->cookie, sizeof(welcome.cookie));
    randombytes_buf(welcome.nonce, sizeof(welcome.nonce));
    close_box(zmtp->session_key, make_nonce("WELCOME-", welcome.nonce), welcome.mac, &welcome + 1);

    zmtp->stage = ZMTP_AWAITS_INITIATE;
    return append_command(output, &welcome, sizeof(welcome));
}

/* Only the holder of the client's own secret key can have made this box, and only for this connection. */
static bool is_vouched_for(const ZmtpHandshake *handshake, const ZmtpServer *server, Initiate *initiate) {
    uint8_t key[crypto_box_BEFORENMBYTES];
    bool opens = crypto_box_beforenm(key, initiate->client.bytes, handshake->transient_secret.bytes) == 0 &&
                 open_box(key, make_nonce("VOUCH---", initiate->vouch_nonce), initiate->vouch_mac, initiate->metadata);

    sodium_memzero(key, sizeof(key));
    return opens && memcmp(&initiate->vouched_transient, &handshake->client_transient, sizeof(LinkKey)) == 0 &&
           memcmp(&initiate->vouched_server, &server->public, sizeof(LinkKey)) == 0;
}

static void forget_handshake(Zmtp *zmtp) {
    if (zmtp->handshake)
        sodium_memzero(zmtp->handshake, sizeof(ZmtpHandshake));
    free(TAKE_PTR(zmtp->handshake));
}

static int send_ready(Zmtp *zmtp, Buffer *output) {
    Ready ready = {0};

    memcpy(ready.name, "\x05READY", sizeof(ready.name));
    memcpy(ready.metadata, METADATA, sizeof(ready.metadata));
    write_number(ready.nonce, ++zmtp->sent_nonce);
    close_box(zmtp->session_key, make_nonce("CurveZMQREADY---", ready.nonce), ready.mac, &ready + 1);
    return append_command(output, &ready, sizeof(ready));
}

static int take_initiate(Zmtp *zmtp, const ZmtpServer *server, Initiate *initiate, size_t size, Buffer *output) {
    static const char refusal[] = "\x05"
                                  "ERROR"
                                  "\x03"
                                  "400";
    const ZmtpHandshake *handshake = zmtp->handshake;
    _cleanup_free_ char *peer = NULL;

    if (size < sizeof(Initiate) || !HAS_NAME(initiate, "\x08INITIATE") || !take_nonce(zmtp, initiate->nonce))
        return -EPROTO;
    if (sodium_memcmp(initiate->cookie, handshake->cookie, sizeof(handshake->cookie)) != 0 ||
        crypto_box_beforenm(zmtp->session_key, handshake->client_transient.bytes, handshake->transient_secret.bytes) <
            0 ||
        !open_box(zmtp->session_key, make_nonce("CurveZMQINITIATE", initiate->nonce), initiate->mac,
                  (uint8_t *)initiate + size) ||
        !is_vouched_for(handshake, server, initiate))
        return -EBADMSG;

    forget_handshake(zmtp);
    peer = base64_encode(&initiate->client, sizeof(LinkKey));
    if (!server->admits(peer, server->userdata)) {
        append_command(output, refusal, strlen(refusal));
        return -EACCES;
    }

    STRING_COPY(zmtp->peer, peer);
    zmtp->stage = ZMTP_OPEN;
    return send_ready(zmtp, output);
}

/* Each of the link's messages is one frame. A command, such as a ping, needs no answer. */
static int take_message(Zmtp *zmtp, Message *message, size_t size, ZmtpStep *step) {
    if (size < sizeof(Message) || !HAS_NAME(message, "\x07MESSAGE") || !take_nonce(zmtp, message->nonce))
        return -EPROTO;
    if (!open_box(zmtp->session_key, make_nonce("CurveZMQMESSAGEC", message->nonce), message->mac,
                  (uint8_t *)message + size))
        return -EBADMSG;
    if (message->flags & FLAG_MORE)
        return -EPROTO;

    step->message = message->flags & BOXED_FLAG_COMMAND ? NULL : message->data;
    step->message_size = size - sizeof(Message);
    return 0;
}

static int take_frame(Zmtp *zmtp, const ZmtpServer *server, uint8_t *input, size_t size, Buffer *output,
                      ZmtpStep *step) {
    size_t head = size > 0 && (input[0] & FLAG_LONG) ? 9 : 2;
    uint64_t length;
    void *body;

    if (size < head)
        return 0;

    length = head == 2 ? input[1] : read_number(&input[1]);
    if (length > (zmtp->stage == ZMTP_OPEN ? sizeof(Message) + server->message_size_max : ZMTP_HANDSHAKE_FRAME_MAX))
        return -EMSGSIZE;
    if (size - head < length)
        return 0;

    body = input + head;
    step->taken = head + length;
    if (zmtp->stage == ZMTP_AWAITS_HELLO)
        return take_hello(zmtp, server, body, length, output);
    if (zmtp->stage == ZMTP_AWAITS_INITIATE)
        return take_initiate(zmtp, server, body, length, output);
    return take_message(zmtp, body, length, step);
}

int zmtp_take(Zmtp *zmtp, const ZmtpServer *server, uint8_t *input, size_t size, Buffer *output, ZmtpStep *ret) {
    ZmtpStep step = {0};
    int r = 0;

    if (zmtp->stage != ZMTP_AWAITS_GREETING)
        r = take_frame(zmtp, server, input, size, output, &step);
    else if (size >= sizeof(Greeting)) {
        step.taken = sizeof(Greeting);
        r = take_greeting(zmtp, (const Greeting *)input);
    }
    if (r < 0)
        return r;

    *ret = step;
    return 0;
}

int zmtp_seal(Zmtp *zmtp, const void *message, size_t size, Buffer *output) {
    Message head = {0}, *sealed;

    assert(zmtp->stage == ZMTP_OPEN);
    if (output->size + 9 + sizeof(head) + size > output->limit)
        return -ENOBUFS;

    memcpy(head.name, "\x07MESSAGE", sizeof(head.name));
    write_number(head.nonce, ++zmtp->sent_nonce);
    append_head(output, 0, sizeof(head) + size);
    buffer_append(output, &head, sizeof(head));
    buffer_append(output, message, size);

    sealed = (Message *)(output->data + output->size - size - sizeof(head));
    close_box(zmtp->session_key, make_nonce("CurveZMQMESSAGES", head.nonce), sealed->mac, sealed->data + size);
    return 0;
}

void zmtp_done(Zmtp *zmtp) {
    forget_handshake(zmtp);
    sodium_memzero(zmtp, sizeof(Zmtp));
}
