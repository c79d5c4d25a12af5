#include "lib/base/process.h"

#include "tests/unit/test.h"

static int cancel(const char *line, void *userdata) {
    *(atomic_bool *)userdata = true;
    return 0;
}

TEST(a_program_is_ended_once_it_is_cancelled) {
    atomic_bool cancelled = false;
    const Process endless = {
        .argv = ARGV("sh", "-c", "echo started; exec sleep 9999"),
        .cancelled = &cancelled,
        .on_line = cancel,
        .userdata = &cancelled,
    };

    assert_int_equal(process_run(&endless, &failure), -ECANCELED);
}
