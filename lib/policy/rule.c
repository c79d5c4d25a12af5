#include "lib/policy/rule.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <idn2.h>

#include "lib/base/text.h"

#define LABEL_LENGTH_MAX 63

DEFINE_CLEANUP(char *, idn2_free)

bool host_name_normalise(const char *text, size_t length, char ret[HOST_NAME_SIZE]) {
    size_t label = 0;
    bool is_number = true;

    length -= length > 0 && text[length - 1] == '.';
    if (length >= HOST_NAME_SIZE)
        return false;

    for (size_t i = 0; i < length; i++) {
        unsigned char c = (unsigned char)text[i];

        if (c == '.' ? label == 0 : !(isalnum(c) || c == '-' || c == '_') || label == LABEL_LENGTH_MAX)
            return false;

        label = c == '.' ? 0 : label + 1;
        is_number = c == '.' || (is_number && isdigit(c));
        ret[i] = (char)tolower(c);
    }
    ret[length] = '\0';

    /* A proxy would take "127.0.0.0x1" for an address. */
    return !is_number && !inet_aton(ret, &(struct in_addr){0});
}

static int parse_ports(char *text, Rule *rule) {
    const char *first = strsep(&text, "-");
    uint64_t low = 1, high = UINT16_MAX;

    if ((text || !streq(first, "*")) && (parse_uint(first, &low) < 0 || parse_uint(text_or(text, first), &high) < 0))
        return -EINVAL;

    rule->first_port = (uint16_t)low;
    rule->last_port = (uint16_t)high;
    return low >= 1 && low <= high && high <= UINT16_MAX ? 0 : -EINVAL;
}

/* Cuts the ports off. An IPv6 address has them after a bracket or a prefix. */
static char *split_ports(char *text) {
    char *colon = strrchr(text, ':');

    if (!colon || (strchr(text, ':') != colon && !memchr(text, ']', (size_t)(colon - text)) &&
                   !memchr(text, '/', (size_t)(colon - text))))
        return NULL;

    *colon = '\0';
    return colon + 1;
}

/* 0 if it is not an address at all. */
static int parse_range(const char *host, Rule *rule, char **ret_text, Error *error) {
    _cleanup_free_ char *address = xstrndup(host + (host[0] == '['), strcspn(host + (host[0] == '['), "]/"));
    const char *slash = strchr(host, '/');
    _cleanup_free_ char *digits = slash ? xstrndup(slash + 1, strlen(slash + 1) - endswith(slash, "]")) : NULL;
    unsigned width = strchr(address, ':') ? 128 : 32;
    uint64_t prefix = width;
    Ip *base = &rule->range.base;
    bool is_v4;

    if (ip_parse(address, base) < 0)
        return 0;
    if (digits && (parse_uint(digits, &prefix) < 0 || prefix > width))
        return error_set(error, -EINVAL, "has a bad prefix; write a number up to %u after the slash", width);

    rule->range.prefix = 128 - width + (unsigned)prefix;
    for (unsigned bit = rule->range.prefix; bit < 128; bit++)
        base->bytes[bit / 8] &= (uint8_t) ~(0x80U >> bit % 8);

    is_v4 = ip_is_v4(base);
    *ret_text = rule->range.prefix == 128
                    ? xasprintf(is_v4 ? "%s" : "[%s]", FORMAT_IP(base))
                    : xasprintf(is_v4 ? "%s/%u" : "[%s/%u]", FORMAT_IP(base), rule->range.prefix - (is_v4 ? 96 : 0));
    return 1;
}

static bool is_ascii(const char *text) {
    while (*text && isascii(*text))
        text++;
    return !*text;
}

static int parse_name(const char *host, Rule *rule, char **ret_text, Error *error) {
    const char *rest = text_or(startswith(host, "*."), host), *star = strrchr(rest, '*');
    _cleanup_(idn2_freep) char *encoded = NULL;
    char name[HOST_NAME_SIZE];

    rule->is_wildcard = rest != host || streq(host, "*");
    if (streq(host, "*")) {
        rule->name = xstrdup("");
        *ret_text = xstrdup(host);
        return 0;
    }

    if (star)
        return error_set(error, -EINVAL, "has a * that is not a whole first label; write \"*%s\", or list the names",
                         text_or(strchr(star, '.'), ".example.com"));
    if (host[0] == '.')
        return error_set(error, -EINVAL, "starts with a dot; for the names below it, write \"*%s\"", host);
    if (!is_ascii(rest) && idn2_to_ascii_8z(rest, &encoded, IDN2_NONTRANSITIONAL | IDN2_NFC_INPUT) == IDN2_OK)
        rest = encoded;
    if (!host_name_normalise(rest, strlen(rest), name))
        return error_set(error, -EINVAL,
                         "is neither a host name nor an address; write one a line, such as api.example.com");

    rule->name = xasprintf("%s%s", rule->is_wildcard ? "." : "", name);
    *ret_text = xasprintf("%s%s", rule->is_wildcard ? "*" : "", rule->name);
    return 0;
}

static int refuse_url(const char *text, Error *error) {
    const char *start = strstr(text, "://") ? strstr(text, "://") + strlen("://") : text;
    const char *at = memchr(start, '@', strcspn(start, "/"));

    start = at ? at + 1 : start;
    return error_set(error, -EINVAL, "is a URL, and a rule covers a whole host; write \"%.*s\"",
                     (int)strcspn(start, "/?#"), start);
}

int rule_parse(const char *text, const char *verb, Rule *ret, Error *error) {
    _cleanup_free_ char *copy = xstrdup(text), *normal = NULL;
    char *host = text_strip(copy), *ports = split_ports(host);
    _cleanup_(rule_done) Rule rule = {0};
    int r;

    r = strstr(text, "://") ? 0 : parse_range(host, &rule, &normal, error);
    if (r == 0)
        r = strpbrk(text, "/@") ? refuse_url(text, error) : parse_name(host, &rule, &normal, error);
    if (r < 0)
        return r;
    if (ports && parse_ports(text_strip(ports), &rule) < 0)
        return error_set(error, -EINVAL, "has a bad port; write one from 1 to 65535, a range such as 8000-8100, or *");

    if (!ports)
        rule.text = TAKE_PTR(normal);
    else if (rule.first_port == 1 && rule.last_port == UINT16_MAX)
        rule.text = xasprintf("%s:*", normal);
    else
        rule.text = rule.first_port == rule.last_port ? xasprintf("%s:%u", normal, rule.first_port)
                                                      : xasprintf("%s:%u-%u", normal, rule.first_port, rule.last_port);

    rule.label = xasprintf("%s %s", verb, rule.text);
    *ret = TAKE_STRUCT(rule);
    return 0;
}

void rule_done(Rule *rule) {
    free(TAKE_PTR(rule->text));
    free(TAKE_PTR(rule->label));
    free(TAKE_PTR(rule->name));
}

bool rule_has_name(const Rule *rule, const char *name) {
    return rule->name && (rule->is_wildcard ? endswith(name, rule->name) : streq(name, rule->name));
}
