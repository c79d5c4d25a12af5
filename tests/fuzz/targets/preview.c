/* What a visitor sends to a preview, and what a guest answers. */
#include "lib/base/text.h"
#include "lib/edge/preview-heads.h"
#include "tests/fuzz/target.h"

/* Whatever a guest sends, no cookie that it sets names a domain. */
static void check_cookies(char *head) {
    for (char *line; (line = text_next_line(&head));) {
        const char *attributes = strchr(line, ';');

        assert(strncasecmp(line, "set-cookie:", strlen("set-cookie:")) != 0 || !attributes ||
               !strcasestr(attributes, "; domain="));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_buffer_ Buffer out = BUFFER(MIB);
    bool is_final;
    HttpHead head;

    if (http_head_read((const char *)data, size, &head) >= 0) {
        _cleanup_(preview_request_done) PreviewRequest request = preview_request_read((const char *)data, &head);

        assert(!request.target || (request.target[0] == '/' && request.target[1] != '/'));
    }

    if (preview_response_rewrite((const char *)data, size, &out, &is_final) > 0)
        check_cookies(out.data);
    return 0;
}
