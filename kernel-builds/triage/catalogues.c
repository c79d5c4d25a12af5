#include "kernel-builds/triage/catalogues.h"

#include "lib/base/text.h"

/* KEV files some of Linux's bugs under Android. */
Product kev_product(const char *vendor, const char *product) {
    if (isempty(vendor) || isempty(product))
        return PRODUCT_UNSTATED;
    if (strcasestr(product, "linux kernel"))
        return PRODUCT_LINUX;
    if (strcasestr(product, "kernel") && (strcasecmp(vendor, "linux") == 0 || strcasecmp(vendor, "android") == 0))
        return PRODUCT_LINUX;
    return PRODUCT_OTHER;
}

/* Every entry is kept, whatever its vendor: some kernel CVEs are filed under another. */
static int read_kev(Feed *feed, const json_t *catalogue, Error *error) {
    const json_t *entries = json_at(catalogue, "vulnerabilities");

    if (json_count_at(catalogue, "count") > json_array_size(entries))
        return error_set(error, -EBADMSG, "it counts %" PRIu64 " entries and holds only %zu",
                         json_count_at(catalogue, "count"), json_array_size(entries));

    if (json_array_size(entries) == 0)
        return error_set(error, -EINVAL, "its list of vulnerabilities is empty");

    feed->kind = FEED_EXPLOITED;
    feed->as_of_usec = json_time_at(catalogue, "dateReleased");
    JSON_FOREACH(entry, entries) {
        char id[CVE_ID_SIZE];
        Mention *mention;

        if (cve_id_parse(json_text_at(entry, "cveID"), id, error) < 0)
            return error_prefix(error, -EBADMSG, "entry %zu", entry_index + 1);

        mention = feed_add_mention(feed, id, json_time_at(entry, "dateAdded"));
        mention->product = kev_product(json_text_at(entry, "vendorProject"), json_text_at(entry, "product"));
    }
    return 0;
}

static int read_ids(Feed *feed, const json_t *list, Error *error) {
    if (json_array_size(list) == 0)
        return error_set(error, -EINVAL, "its list is empty");

    feed->kind = FEED_EXPLOITED;
    JSON_FOREACH(entry, list) {
        char id[CVE_ID_SIZE];

        if (!json_is_string(entry))
            return error_set(error, -EINVAL, "entry %zu is not a string; a JSON list must hold only CVE ids",
                             entry_index + 1);
        if (cve_id_parse(json_string_value(entry), id, error) < 0)
            return error_prefix(error, -EINVAL, "entry %zu", entry_index + 1);
        feed_add_mention(feed, id, 0);
    }
    return 0;
}

/* It also lists linux-next, which has no version, and any value may be null. */
static int read_releases(Feed *feed, const json_t *catalogue) {
    feed->kind = FEED_DATES;
    JSON_FOREACH(release, json_at(catalogue, "releases")) {
        usec_t time = json_count_at(release, "released.timestamp") * USEC_PER_SEC;
        KernelVersion version;

        if (time == 0)
            time = json_time_at(release, "released.isodate");
        if (time > 0 && kernel_version_parse(json_text_at(release, "version"), &version) == 0)
            feed_add_release(feed, version, time, false);
    }
    return 0;
}

int catalogue_read(Feed *feed, const char *text, Error *error) {
    _cleanup_json_ json_t *catalogue = NULL;
    int r;

    r = json_parse("it", text, strlen(text), &catalogue, error);
    if (r < 0)
        return r;

    if (json_is_array(catalogue))
        return read_ids(feed, catalogue, error);
    if (json_is_array(json_at(catalogue, "vulnerabilities")))
        return read_kev(feed, catalogue, error);
    if (json_is_array(json_at(catalogue, "releases")))
        return read_releases(feed, catalogue);

    return error_set(error, -EINVAL, "%s",
                     json_at(catalogue, "containers") ? "it is a single record; name the folder that holds it"
                                                      : "its JSON is neither a KEV catalogue nor a releases.json");
}
