/* The server's side of one link connection: ZMTP 3.0 with the CURVE mechanism, as ZeroMQ's RFCs 23, 25 and 26 define
 * them. Nodes speak the client's side with libzmq. There is no I/O here, and all the cryptography is libsodium's.
 *
 *     client   greeting   HELLO               INITIATE            MESSAGE ...
 *     server   greeting           WELCOME                READY    MESSAGE ...
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/link/link.h"

#define ZMTP_HANDSHAKE_FRAME_MAX KIB

typedef struct ZmtpServer {
    LinkKey secret, public;
    size_t message_size_max;
    bool (*admits)(const char *key, void *userdata); /* in base64 */
    void *userdata;
} ZmtpServer;

typedef enum ZmtpStage {
    ZMTP_AWAITS_GREETING,
    ZMTP_AWAITS_HELLO,
    ZMTP_AWAITS_INITIATE,
    ZMTP_OPEN,
} ZmtpStage;

/* Zeroed, it is new. */
typedef struct Zmtp {
    ZmtpStage stage;
    char peer[LINK_KEY_TEXT_SIZE]; /* the key that it has shown, once it is open */

    uint8_t session_key[32];
    uint64_t sent_nonce, received_nonce;
    struct ZmtpHandshake *handshake;
} Zmtp;

typedef struct ZmtpStep {
    size_t taken;           /* bytes; 0 if more must arrive first */
    const uint8_t *message; /* among those bytes, or NULL */
    size_t message_size;
} ZmtpStep;

/* What the server sends first. */
void zmtp_greet(Buffer *output);

/* Takes the greeting or the frame that `input` starts with, and decrypts it in place. A failure ends the connection,
 * once `output` has been sent. */
int zmtp_take(Zmtp *zmtp, const ZmtpServer *server, uint8_t *input, size_t size, Buffer *output, ZmtpStep *ret);

/* For a connection that is open. */
int zmtp_seal(Zmtp *zmtp, const void *message, size_t size, Buffer *output);

void zmtp_done(Zmtp *zmtp);
