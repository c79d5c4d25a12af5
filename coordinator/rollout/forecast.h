/* What a rollout would do, and how long it would take. It changes nothing. */
#pragma once

#include "coordinator/model/fleet.h"
#include "coordinator/rollout/shares.h"

/* Until a rollout has measured it. */
#define ASSUMED_MOVE_USEC (10 * USEC_PER_SEC)

typedef struct WaveForecast {
    uint64_t sandboxes, busy, nodes;
    usec_t starts_usec, ends_usec; /* its soak comes after */
} WaveForecast;

typedef struct Forecast {
    WaveForecast waves[WAVES_MAX];
    size_t wave_count;
    uint64_t total, behind, out_of_reach;

    usec_t move_usec;
    bool is_measured;

    /* Until the last has moved: if no drain has to wait, and if each runs to its deadline. */
    usec_t expected_usec, longest_usec;
} Forecast;

Forecast rollout_forecast(const Fleet *fleet, const Rollout *rollout, Clock now);
