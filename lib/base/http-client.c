#include "lib/base/http-client.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <nettle/sha2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/base64.h"
#include "lib/base/file.h"
#include "lib/base/inner-hosts.h"
#include "lib/base/text.h"

#define CONNECT_TIMEOUT_USEC (10 * USEC_PER_SEC)
#define STALL_TIMEOUT_SEC 300L
#define KEEPALIVE_SEC 5L
#define REDIRECTS_MAX 5

DEFINE_CLEANUP(CURL *, curl_easy_cleanup)
DEFINE_CLEANUP(CURLU *, curl_url_cleanup)
DEFINE_CLEANUP(struct curl_slist *, curl_slist_free_all)
DEFINE_CLEANUP(char *, curl_free)
DEFINE_CLEANUP(FILE *, fclose)

typedef struct Transfer {
    const HttpCall *call;
    CURL *curl;
    HttpReply reply;
    int result;
    usec_t heard_usec;
} Transfer;

static void transfer_done(Transfer *transfer) {
    if (transfer->call->session) {
        curl_easy_reset(transfer->curl);
        transfer->call->session->curl = TAKE_PTR(transfer->curl);
    }
    curl_easy_cleanupp(&transfer->curl);
    http_reply_done(&transfer->reply);
}

static uint64_t size_max(const HttpCall *call) {
    return call->on_data || call->size_max > 0 ? call->size_max : HTTP_REPLY_SIZE_MAX;
}

static size_t on_body(char *data, size_t one, size_t size, void *userdata) {
    Transfer *transfer = userdata;
    const HttpCall *call = transfer->call;

    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &transfer->reply.status);
    if (call->on_data && transfer->reply.status / 100 == 2)
        transfer->result = call->on_data(data, size, call->userdata);
    else
        transfer->result = buffer_append(&transfer->reply.body, data, size);

    transfer->heard_usec = now_monotonic();
    return transfer->result < 0 ? 0 : size;
}

static int on_progress(void *userdata, curl_off_t to_get, curl_off_t got, curl_off_t to_send, curl_off_t sent) {
    const Transfer *transfer = userdata;
    const HttpCall *call = transfer->call;

    return (call->cancelled && *call->cancelled) ||
           (call->silence_usec > 0 && now_monotonic() > transfer->heard_usec + call->silence_usec);
}

static int on_connected(void *was_sent, char *remote_ip, char *local_ip, int remote_port, int local_port) {
    if (was_sent)
        *(bool *)was_sent = true;
    return CURL_PREREQFUNC_OK;
}

static int set_trust(CURL *curl, const HttpCall *call, Error *error) {
    _cleanup_free_ char *hash = call->pin ? base64_encode(call->pin, SHA256_DIGEST_SIZE) : NULL;
    _cleanup_free_ char *pin = hash ? xasprintf("sha256//%s", hash) : NULL;

    if (!pin && !call->trusts_anyone) {
        curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
        curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS_STR, startswith(call->url, "https:") ? "https" : "http,https");
        curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, call->json_body || call->form_body ? 0L : 1L);
        if (call->ca_path)
            curl_easy_setopt(curl, CURLOPT_CAINFO, call->ca_path);
        curl_easy_setopt(curl, CURLOPT_MAXREDIRS, (long)REDIRECTS_MAX);
        return 0;
    }

    if (curl_easy_setopt(curl, CURLOPT_PINNEDPUBLICKEY, pin) != CURLE_OK ||
        curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "https") != CURLE_OK)
        return error_set(error, -EOPNOTSUPP, "this libcurl cannot pin a server's key");

    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, 0L);
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, 0L);
    curl_easy_setopt(curl, CURLOPT_CAINFO, NULL);
    curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    return 0;
}

static int set_upload(CURL *curl, const char *path, FILE **ret, Error *error) {
    _cleanup_(fclosep) FILE *file = fopen(path, "re");
    struct stat status;

    if (!file || fstat(fileno(file), &status) < 0)
        return error_set(error, -EINVAL, "cannot open %s: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return error_set(error, -EINVAL, "%s is not a file", path);

    curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(curl, CURLOPT_READDATA, file);
    curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)status.st_size);
    *ret = TAKE_PTR(file);
    return 0;
}

static size_t read_upload(char *target, size_t one, size_t room, void *userdata) {
    const HttpCall *call = userdata;
    ssize_t n = call->on_upload(target, room, call->userdata);

    return n < 0 || (call->cancelled && *call->cancelled) ? CURL_READFUNC_ABORT : (size_t)n;
}

static void set_descriptors(Transfer *transfer) {
    const HttpCall *call = transfer->call;
    CURL *curl = transfer->curl;

    if (call->on_upload) {
        curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(curl, CURLOPT_READFUNCTION, read_upload);
        curl_easy_setopt(curl, CURLOPT_READDATA, call);
    }
    if (call->unix_socket) {
        curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, call->unix_socket);
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
        curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 0L);
    }
}

static void set_basics(Transfer *transfer) {
    const HttpCall *call = transfer->call;
    usec_t connect_timeout = call->connect_timeout_usec > 0 ? call->connect_timeout_usec : CONNECT_TIMEOUT_USEC;
    CURL *curl = transfer->curl;

    curl_easy_setopt(curl, CURLOPT_URL, call->url);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call->method);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "refit/" REFIT_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)(connect_timeout / USEC_PER_MSEC));
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPIDLE, KEEPALIVE_SEC);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPINTVL, KEEPALIVE_SEC);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, transfer);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, on_connected);
    curl_easy_setopt(curl, CURLOPT_PREREQDATA, call->was_sent);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, call->on_upload || call->is_patient ? 0L : STALL_TIMEOUT_SEC);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(call->timeout_usec / USEC_PER_MSEC));
    curl_easy_setopt(curl, CURLOPT_RESUME_FROM_LARGE, (curl_off_t)call->resume_offset);
    curl_easy_setopt(curl, CURLOPT_MAXFILESIZE_LARGE, (curl_off_t)size_max(call));
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 256L * 1024);

    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    if (call->json_body || call->form_body)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, text_or(call->json_body, call->form_body));
    if (call->binary_body) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)call->binary_body->size);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, call->binary_body->data);
    }
    if (call->bearer) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, call->bearer);
    }
}

static void add_header(struct curl_slist **headers, const char *name, const char *value) {
    _cleanup_free_ char *line = xasprintf("%s: %s", name, value);

    if (!isempty(value))
        *headers = must(curl_slist_append(*headers, line));
}

static struct curl_slist *make_headers(const HttpCall *call) {
    struct curl_slist *headers = NULL;

    add_header(&headers, "Content-Type", call->json_body ? "application/json" : "");
    add_header(&headers, "Content-Type", call->binary_body ? "application/octet-stream" : "");
    for (size_t i = 0; call->headers && i < call->headers->count; i++)
        headers = must(curl_slist_append(headers, call->headers->items[i]));
    if (call->validators) {
        add_header(&headers, "If-None-Match", call->validators->etag);
        add_header(&headers, "If-Modified-Since", call->validators->last_modified);
    }
    return headers;
}

static void copy_header(CURL *curl, const char *name, char *target, size_t size) {
    struct curl_header *header;
    bool fits = curl_easy_header(curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK && strlen(header->value) < size;

    string_copy(target, size, fits ? header->value : "");
    text_disarm(target);
}

/* Follows redirects itself, so that each host is checked before anything is sent to it or to a proxy. */
static int perform_checked(Transfer *transfer, CURLcode *ret_code, Error *error) {
    _cleanup_free_ char *url = xstrdup(transfer->call->url);
    CURL *curl = transfer->curl;

    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 0L);
    if (startswith(url, "https:"))
        curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "https");

    for (int redirects = 0; redirects <= REDIRECTS_MAX; redirects++) {
        _cleanup_(curl_slist_free_allp) struct curl_slist *pins = NULL;
        _cleanup_free_ char *pin = NULL;
        char *next = NULL;
        int r;

        r = inner_hosts_check(transfer->call->inner_hosts, url, &pin, error);
        if (r < 0)
            return redirects > 0 ? error_prefix(error, r, "%s redirects", transfer->call->url) : r;

        pins = pin ? must(curl_slist_append(NULL, pin)) : NULL;
        curl_easy_setopt(curl, CURLOPT_RESOLVE, pins);
        curl_easy_setopt(curl, CURLOPT_URL, url);
        *ret_code = curl_easy_perform(curl);
        curl_easy_setopt(curl, CURLOPT_RESOLVE, NULL);

        curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &next);
        if (*ret_code != CURLE_OK || !next)
            return 0;

        string_replace(&url, next);
        buffer_consume(&transfer->reply.body, transfer->reply.body.size);
    }
    return error_set(error, -ENOTCONN, "%s redirects more than %d times", transfer->call->url, REDIRECTS_MAX);
}

int http_call(const HttpCall *call, HttpReply *ret, Error *error) {
    _cleanup_(curl_slist_free_allp) struct curl_slist *headers = make_headers(call);
    _cleanup_(fclosep) FILE *upload = NULL;
    char problem[CURL_ERROR_SIZE] = "";
    _cleanup_(transfer_done) Transfer transfer = {
        .call = call,
        .curl = call->session && call->session->curl ? call->session->curl : must(curl_easy_init()),
        .heard_usec = now_monotonic(),
        .reply.body = BUFFER(call->unix_socket || call->on_data ? MIB : size_max(call)),
    };
    const char *name = text_or(call->name, call->url);
    CURLcode code = CURLE_OK;
    int r;

    set_basics(&transfer);
    r = set_trust(transfer.curl, call, error);
    if (r < 0)
        return r;

    set_descriptors(&transfer);
    if (call->upload_path) {
        r = set_upload(transfer.curl, call->upload_path, &upload, error);
        if (r < 0)
            return r;
    }

    curl_easy_setopt(transfer.curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(transfer.curl, CURLOPT_ERRORBUFFER, problem);

    if (call->inner_hosts)
        r = perform_checked(&transfer, &code, error);
    else
        code = curl_easy_perform(transfer.curl);
    if (r < 0)
        return r;

    if (call->status)
        curl_easy_getinfo(transfer.curl, CURLINFO_RESPONSE_CODE, call->status);
    if (code == CURLE_FILESIZE_EXCEEDED)
        return error_set(error, -EFBIG, "the reply from %s is larger than the limit of %s", name,
                         FORMAT_SIZE(size_max(call)));
    if (transfer.result < 0)
        return error_set(error, transfer.result, "cannot take the reply from %s: %m", name);
    if (code == CURLE_SSL_PINNEDPUBKEYNOTMATCH)
        return error_set(error, -EKEYREJECTED, "the server at %s is not the one that issued this token", name);
    if (code == CURLE_RANGE_ERROR)
        return error_set(error, -ERANGE, "%s cannot be resumed", name);
    if (code == CURLE_PARTIAL_FILE)
        return error_set(error, -ENOTCONN, "the reply from %s was broken off", name);
    if (code != CURLE_OK)
        return error_set(error, -ENOTCONN, "cannot reach %s: %s", name, *problem ? problem : curl_easy_strerror(code));

    curl_easy_getinfo(transfer.curl, CURLINFO_RESPONSE_CODE, &transfer.reply.status);
    if (call->validators && transfer.reply.status == 200) {
        copy_header(transfer.curl, "ETag", call->validators->etag, sizeof(call->validators->etag));
        copy_header(transfer.curl, "Last-Modified", call->validators->last_modified,
                    sizeof(call->validators->last_modified));
    }

    buffer_text(&transfer.reply.body);
    *ret = TAKE_STRUCT(transfer.reply);
    return 0;
}

void http_reply_done(HttpReply *reply) {
    buffer_done(&reply->body);
}

typedef struct Download {
    int fd;
    uint64_t room;
} Download;

static int on_download_data(const void *data, size_t size, void *userdata) {
    Download *download = userdata;

    if (size > download->room)
        return -EFBIG;

    download->room -= size;
    return write_all(download->fd, data, size);
}

static int download_to(HttpCall call, int fd, uint64_t limit, Error *error) {
    _cleanup_(http_reply_done) HttpReply reply = {0};
    int r;

    call.size_max = limit;
    call.on_data = on_download_data;
    call.userdata = &(Download){.fd = fd, .room = limit - MIN(limit, call.resume_offset)};
    r = http_call(&call, &reply, error);
    if (r == -EFBIG)
        return error_set(error, r, "%s is larger than the limit of %s", call.url, FORMAT_SIZE(limit));
    if (r < 0)
        return r;

    if (reply.status == 304 && call.validators && (call.validators->etag[0] || call.validators->last_modified[0]))
        return error_set(error, -EALREADY, "%s has not changed", call.url);
    if (reply.status != 200 && (reply.status != 206 || call.resume_offset == 0))
        return error_set(error, -ENOTCONN, "%s answered with status %ld%s", call.url, reply.status,
                         reply.status == 503 ? ": it is busy" : "");
    return 0;
}

int http_download(const HttpCall *call, const char *path, uint64_t limit, Error *error) {
    _cleanup_(scratch_removep) char *partial = xasprintf("%s" PARTIAL_MARK "XXXXXX", path);
    _cleanup_close_ int fd = mkostemp(partial, O_CLOEXEC);
    int r;

    if (fd < 0)
        return error_set(error, -errno, "cannot write %s: %m", path);

    r = download_to(*call, fd, limit, error);
    if (r < 0)
        return r;

    return file_commit(partial, path, error);
}

int http_download_rest(const HttpCall *call, const char *path, uint64_t limit, Error *error) {
    _cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    HttpCall rest = *call;
    struct stat status;
    int r;

    if (fd < 0 || fstat(fd, &status) < 0)
        return error_set(error, -errno, "cannot write %s: %m", path);

    rest.resume_offset = (uint64_t)status.st_size;
    r = download_to(rest, fd, limit, error);
    return r == -ERANGE && ftruncate(fd, 0) == 0 ? download_to(*call, fd, limit, error) : r;
}

bool is_http_url(const char *text) {
    return startswith(text, "https://") || startswith(text, "http://");
}

bool url_has_credentials(const char *url) {
    const char *authority = strstr(url, "//");

    return authority && authority[2 + strcspn(authority + 2, "/?#@")] == '@';
}

char *url_escape(const char *text) {
    _cleanup_(curl_freep) char *escaped = must(curl_easy_escape(NULL, text, 0));

    return xstrdup(escaped);
}

int url_parse_origin(const char *url, char **ret_host, Error *error) {
    _cleanup_(curl_url_cleanupp) CURLU *parsed = must(curl_url());
    _cleanup_(curl_freep) char *host = NULL, *path = NULL;

    if (!startswith(url, "https://") || strpbrk(url, "?#@") ||
        curl_url_set(parsed, CURLUPART_URL, url, 0) != CURLUE_OK ||
        curl_url_get(parsed, CURLUPART_HOST, &host, 0) != CURLUE_OK ||
        curl_url_get(parsed, CURLUPART_PATH, &path, 0) != CURLUE_OK || !streq(path, "/"))
        return error_set(error, -EINVAL, "must look like https://refit.example.com:7440");

    if (ret_host)
        *ret_host = xstrdup(host);
    return 0;
}

char *url_unescape(const char *text) {
    int size = 0;
    char *own = must(curl_easy_unescape(NULL, text, 0, &size));
    char *copy = strlen(own) == (size_t)size ? xstrdup(own) : NULL;

    curl_free(own);
    return copy;
}
