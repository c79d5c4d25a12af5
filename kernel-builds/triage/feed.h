/* What one source says about CVEs and releases. */
#pragma once

#include "kernel-builds/evidence/changelog.h"
#include "kernel-builds/triage/advisory.h"
#include "kernel-builds/triage/diff.h"
#include "lib/base/digest.h"
#include "lib/base/map.h"

#define FEED_SIZE_MAX (2 * GIB)
#define FEED_UNPACKED_SIZE_MAX (32 * GIB)
#define FEED_RECORDS_MAX 500000

/* What is kept of its records, in memory or saved. */
#define FEED_KEPT_SIZE_MAX (256 * MIB)

typedef enum FeedKind {
    FEED_ANY,         /* tell it from the contents */
    FEED_RECORDS,     /* the kernel CNA's repository, or cvelistV5 */
    FEED_CHANGELOG,   /* Debian's changelog for its linux package */
    FEED_DATES,       /* release dates: a table, releases.json, or only the dates of such a changelog */
    FEED_EXPLOITED,   /* the KEV catalogue, or an operator's list */
    FEED_DISCLOSURES, /* a table of CVEs and when they became public */
    FEED_DIFFS,       /* the commits that fix CVEs */
    FEED_KIND_COUNT,
} FeedKind;

/* Ends with NULL. */
extern const char *const feed_kind_names[FEED_KIND_COUNT + 1];

typedef struct Release {
    char version[KERNEL_VERSION_TEXT_SIZE];
    usec_t time_usec;
    bool is_upload; /* the date on which Debian shipped it: upstream released it then or earlier */
} Release;

/* What a list of exploited CVEs says that one of them is in. */
typedef enum Product {
    PRODUCT_UNSTATED,
    PRODUCT_LINUX,
    PRODUCT_OTHER,
    PRODUCT_COUNT,
} Product;

/* A CVE on a list. */
typedef struct Mention {
    char id[CVE_ID_SIZE];
    usec_t time_usec;
    Product product;
} Mention;

typedef struct Feed {
    FeedKind kind;
    usec_t as_of_usec;                      /* the date of its newest file, or its own; 0 if it has none */
    Map advisories, debian_fixes, mentions; /* by CVE id */
    Map releases;                           /* by version */
    Map diffs;                              /* by commit */
} Feed;

size_t feed_size(const Feed *feed);
bool feed_is_stale(FeedKind kind, usec_t as_of, usec_t now);

/* For each record with a defect, its file and what is wrong with it. */
json_t *feed_list_defects(const Feed *feed);

/* The readers of each format fill a feed through these. */
Mention *feed_add_mention(Feed *feed, const char *id, usec_t time);
void feed_add_release(Feed *feed, KernelVersion version, usec_t time, bool is_upload);

/* The form in which a coordinator keeps it: a JSON value a line. It is saved as `folder`/DIGEST. */
int feed_save(const Feed *feed, const char *folder, Digest *ret_revision, Error *error);
int feed_load(const char *path, FeedKind kind, Feed **ret, Error *error);

void feed_free(Feed *feed);
DEFINE_CLEANUP(Feed *, feed_free)
