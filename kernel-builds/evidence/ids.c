#include "kernel-builds/evidence/ids.h"

#include <errno.h>

#include "lib/base/text.h"

#define DIGITS "0123456789"

size_t cve_id_length(const char *text) {
    const char *year = startswith(text, "CVE-");
    size_t digits = year && strspn(year, DIGITS) == 4 && year[4] == '-' ? strspn(year + 5, DIGITS) : 0;

    return digits >= 4 && digits <= 12 ? strlen("CVE-YYYY-") + digits : 0;
}

static bool cve_id_is_valid(const char *text) {
    return !isempty(text) && cve_id_length(text) == strlen(text);
}

int cve_id_parse(const char *text, char ret[CVE_ID_SIZE], Error *error) {
    _cleanup_free_ char *id = text_to_upper(xstrdup(text));

    if (!cve_id_is_valid(id))
        return error_set(error, -EINVAL, "\"%.40s\" is not a CVE id such as CVE-2026-31431", text);

    string_copy(ret, CVE_ID_SIZE, id);
    return 0;
}

bool starts_with_commit(const char *text) {
    return strspn(text, DIGITS "abcdef") == COMMIT_LENGTH;
}
