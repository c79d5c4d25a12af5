#include "coordinator/rollout/forecast.h"

#include "coordinator/rollout/planner.h"
#include "coordinator/rollout/survey.h"
#include "coordinator/rollout/windows.h"

/* How many moves, one after another, the tightest of the caps makes of the wave. */
static uint64_t count_rounds(const Rollout *rollout, const FleetView *view, void *const *members, WaveForecast *wave) {
    _cleanup_free_ uint64_t *on_node = xcalloc(view->node_count, sizeof(uint64_t));
    _cleanup_free_ uint64_t *in_group = xcalloc(view->group_count, sizeof(uint64_t));
    uint64_t rounds = howmany(wave->sandboxes, MAX(share_limit(rollout->max_unavailable, view->running), 1));

    for (size_t i = 0; i < wave->sandboxes; i++) {
        const Member *member = members[i];

        wave->busy += member->is_busy;
        wave->nodes += on_node[member->node]++ == 0;
        rounds = MAX(rounds, howmany(on_node[member->node], rollout->max_per_node));
        if (member->group != NO_GROUP) {
            in_group[member->group]++;
            rounds = MAX(rounds, howmany(in_group[member->group], rollout->max_per_group));
        }
    }
    return rounds;
}

static usec_t run_rounds(const Rollout *rollout, usec_t time, uint64_t rounds, usec_t each) {
    while (rounds-- > 0)
        time = windows_next_open(rollout->windows, time) + each;
    return time;
}

Forecast rollout_forecast(const Fleet *fleet, const Rollout *rollout, Clock now) {
    _cleanup_(fleet_view_done) FleetView view = rollout_survey(fleet, rollout, now);
    _cleanup_vector_ Vector order = rollout_order(&view);
    Forecast forecast = {.total = view.total, .behind = order.count, .move_usec = ASSUMED_MOVE_USEC};
    usec_t expected = now.realtime, longest = now.realtime, soak = 0;
    size_t moved = 0;
    Waves waves = {0};

    VECTOR_FOREACH(const Rollout, earlier, &fleet->rollouts) {
        if (earlier->move_usec > 0) {
            forecast.move_usec = earlier->move_usec;
            forecast.is_measured = true;
        }
    }
    VECTOR_FOREACH(const Member, member, &order)
        forecast.out_of_reach += view.nodes[member->node].is_silent;

    waves_parse(rollout->waves, &waves, NULL);
    for (size_t i = 0; i < waves.count; i++) {
        uint64_t size = wave_size(&waves, i, forecast.total), there = forecast.total - order.count + moved, rounds;
        WaveForecast *wave = &forecast.waves[forecast.wave_count];

        if (size <= there)
            continue;

        *wave = (WaveForecast){.sandboxes = size - there,
                               .starts_usec = windows_next_open(rollout->windows, expected + soak)};
        rounds = count_rounds(rollout, &view, order.items + moved, wave);
        wave->ends_usec = expected = run_rounds(rollout, expected + soak, rounds, forecast.move_usec);
        longest = run_rounds(rollout, longest + soak, rounds, forecast.move_usec + rollout->drain_usec);

        soak = rollout->soak_usec;
        moved += wave->sandboxes;
        forecast.wave_count++;
    }

    forecast.expected_usec = expected - now.realtime;
    forecast.longest_usec = longest - now.realtime;
    return forecast;
}
