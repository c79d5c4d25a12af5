/* What anybody may send to the link's port. Nothing here knows the server's key, so nothing may get in. */
#include "lib/link/zmtp.h"

#include "tests/fuzz/target.h"

static bool admits(const char *key, void *userdata) {
    abort();
}

static void feed(ZmtpStage stage, const uint8_t *data, size_t size) {
    static const ZmtpServer server = {.secret.bytes = "not known", .message_size_max = KIB, .admits = admits};
    _cleanup_(zmtp_done) Zmtp zmtp = {.stage = stage, .session_key = "not known"};
    _cleanup_free_ uint8_t *input = xmemdup(data, size);
    _cleanup_buffer_ Buffer output = BUFFER(KIB);
    ZmtpStep step = {0};

    for (size_t offset = 0;
         zmtp_take(&zmtp, &server, input + offset, size - offset, &output, &step) == 0 && step.taken > 0;) {
        offset += step.taken;
        promise(offset <= size && !step.message);
    }
    promise(output.size == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    feed(ZMTP_AWAITS_GREETING, data, size);
    feed(ZMTP_OPEN, data, size);
    return 0;
}
