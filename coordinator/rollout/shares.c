#include "coordinator/rollout/shares.h"

#include "lib/base/text.h"

int share_parse(const char *text, Share *ret) {
    _cleanup_free_ char *copy = xstrdup(text);
    char *number = text_strip(copy);
    Share share = {.is_percent = endswith(number, "%")};

    if (share.is_percent)
        number[strlen(number) - 1] = '\0';
    if (parse_uint(text_strip(number), &share.amount) < 0 || share.amount > (share.is_percent ? 100 : UINT32_MAX))
        return -EINVAL;

    *ret = share;
    return 0;
}

uint64_t share_limit(const char *text, uint64_t whole) {
    Share share = {0};

    share_parse(text, &share);
    return share.is_percent && share.amount > 0 ? MAX(share.amount * whole / 100, 1) : share.amount;
}

int waves_parse(const char *text, Waves *ret, Error *error) {
    _cleanup_free_ char *copy = xstrdup(text);
    uint64_t largest[2] = {0};
    Waves waves = {0};

    for (char *cursor = copy, *part; (part = strsep(&cursor, ","));) {
        Share wave;

        if (waves.count == WAVES_MAX - 1)
            return error_set(error, -EINVAL, "there may be at most %d waves", WAVES_MAX - 1);
        if (share_parse(part, &wave) < 0 || wave.amount <= largest[wave.is_percent])
            return error_set(error, -EINVAL,
                             "the waves must be growing counts or percentages, as in 1,10%%,50%%,100%%");

        largest[wave.is_percent] = wave.amount;
        waves.items[waves.count++] = wave;
    }

    if (!waves.items[waves.count - 1].is_percent || waves.items[waves.count - 1].amount < 100)
        waves.items[waves.count++] = (Share){.amount = 100, .is_percent = true};
    *ret = waves;
    return 0;
}

uint64_t wave_size(const Waves *waves, size_t wave, uint64_t whole) {
    const Share *share = &waves->items[MIN(wave, waves->count - 1)];

    return share->is_percent ? (share->amount * whole + 99) / 100 : MIN(share->amount, whole);
}
