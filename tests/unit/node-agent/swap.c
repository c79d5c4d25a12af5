/* The swap's state machine, against VMs that are only states. */
#include "node-agent/agent/sandbox/standing.h"
#include "node-agent/agent/sandbox/step.h"
#include "tests/unit/test.h"

#define OLD "old"
#define NEW "new"
#define PANICS "panics"
#define CANNOT_MOUNT "cannot mount"
#define TIMEOUT_USEC (10 * USEC_PER_SEC)

typedef struct FakeVm {
    VmState state;
    Digest kernel;
    bool has_disk;
} FakeVm;

typedef struct Host {
    Journal journal;
    Spec desired;
    FakeVm holder, waiting;
    Readiness readiness;
    bool guest_is_busy, guest_is_deaf, has_clearance;
    usec_t now_usec, in_phase_usec;
    unsigned interruptions, deletions;
} Host;

static bool lives(const FakeVm *vm) {
    return vm->state != VM_ABSENT && vm->state != VM_DEAD;
}

static Step decide(const Host *host) {
    bool memory_was_freed = host->readiness == READY_ONCE_STOPPED && !lives(&host->holder);

    return sandbox_step(&host->journal, &(Observed){
                                            .desired = &host->desired,
                                            .has_clearance = host->has_clearance,
                                            .now_usec = host->now_usec,
                                            .vmm_digest = "",
                                            .in_phase_usec = host->in_phase_usec,
                                            .boot_timeout_usec = TIMEOUT_USEC,
                                            .stop_timeout_usec = TIMEOUT_USEC,
                                            .holder = host->holder.state,
                                            .waiting = host->waiting.state,
                                            .holder_failure = "the holder died",
                                            .waiting_failure = "it did not boot",
                                            .waiting_id = "0123456789abcdef",
                                            .waiting_kernel = host->waiting.kernel.hex,
                                            .vmm = "",
                                            .initramfs = "",
                                            .host_boot = "first",
                                            .readiness = memory_was_freed ? READY_NOW : host->readiness,
                                            .readiness_reason = "memory",
                                        });
}

static void write_journal(Host *host, const Journal *next) {
    if (next->phase == PHASE_STARTING) {
        assert_false(lives(&host->holder));
        host->holder = TAKE_STRUCT(host->waiting);
    } else if (isempty(next->holder.hex)) {
        assert_false(lives(&host->holder));
        host->holder = (FakeVm){0};
    }

    host->journal = *next;
    host->in_phase_usec = 0;
}

static void act(Host *host) {
    Step step = decide(host);

    if (step.action == ACTION_JOURNAL)
        write_journal(host, &step.next);
    else if (step.action == ACTION_BOOT_WAITING)
        host->waiting = (FakeVm){.state = VM_BOOTING, .kernel = host->journal.next_kernel};
    else if (step.action == ACTION_DISCARD_WAITING)
        host->waiting = (FakeVm){0};
    else if (step.action == ACTION_ATTACH) {
        assert_string_equal(host->journal.kernel.hex, host->holder.kernel.hex);
        host->holder.state = VM_MOUNTING;
        host->holder.has_disk = true;
    } else if (step.action == ACTION_KILL_HOLDER) {
        host->holder.state = VM_DEAD;
        host->interruptions++;
    } else if (step.action == ACTION_DELETE) {
        assert_false(lives(&host->holder));
        assert_int_equal(host->desired.goal, GOAL_REMOVED);
        host->journal.phase = PHASE_REMOVED;
        host->deletions++;
    }
}

static void pass_time(Host *host) {
    GuestOrder__Goal goal = journal_guest_goal(&host->journal);
    FakeVm *holder = &host->holder;

    host->now_usec += USEC_PER_SEC;
    host->in_phase_usec += USEC_PER_SEC;
    if (host->waiting.state == VM_BOOTING)
        host->waiting.state = streq(host->waiting.kernel.hex, PANICS) ? VM_DEAD : VM_WAITING;

    if (!lives(holder) || holder->state == VM_STOPPED || host->guest_is_deaf)
        return;
    if (goal == GUEST_ORDER__GOAL__STOP)
        holder->state = VM_STOPPED;
    else if (holder->has_disk && streq(holder->kernel.hex, CANNOT_MOUNT))
        holder->state = VM_BROKEN;
    else if (holder->has_disk)
        holder->state = goal == GUEST_ORDER__GOAL__DRAIN && !host->guest_is_busy ? VM_DRAINED : VM_RUNNING;
}

static void run(Host *host, unsigned seconds) {
    while (seconds-- > 0) {
        act(host);
        pass_time(host);
    }
}

static void order(Host *host, const char *kernel) {
    host->desired.goal = GOAL_RUNNING;
    host->desired.move++;
    host->desired.drain_usec = USEC_PER_MINUTE;
    STRING_COPY(host->desired.kernel.hex, kernel);
}

static void restart_agent(Host *host, const char *host_boot) {
    host->waiting = (FakeVm){0};
    host->in_phase_usec = 0;
    journal_resume(&host->journal, host_boot);
}

static void assert_runs(const Host *host, const char *kernel, const char *move_error) {
    assert_int_equal(host->journal.phase, PHASE_RUNNING);
    assert_int_equal(host->holder.state, VM_RUNNING);
    assert_int_equal(host->waiting.state, VM_ABSENT);
    assert_int_equal(host->journal.ended_move, host->desired.move);
    assert_string_equal(host->holder.kernel.hex, kernel);
    assert_string_equal(host->journal.kernel.hex, kernel);
    assert_string_equal(host->journal.move_error, move_error);
}

static Host given_running(void) {
    Host host = {0};

    order(&host, OLD);
    run(&host, 20);
    assert_runs(&host, OLD, "");
    return host;
}

TEST(a_kernel_that_cannot_boot_interrupts_nobody) {
    Host host = given_running();

    order(&host, PANICS);
    run(&host, 100);

    assert_runs(&host, OLD, "it did not boot");
    assert_int_equal(host.interruptions, 0);
}

TEST(a_kernel_that_cannot_take_the_disk_gives_way_to_the_last_that_could) {
    Host host = given_running();

    order(&host, CANNOT_MOUNT);
    run(&host, 100);

    assert_runs(&host, OLD, "the holder died");
}

TEST(a_busy_guest_is_left_alone_until_the_drain_deadline) {
    Host host = given_running();

    host.guest_is_busy = true;
    order(&host, NEW);
    run(&host, 55);
    assert_int_equal(host.journal.phase, PHASE_DRAINING);

    run(&host, 20);
    assert_runs(&host, NEW, "");
}

TEST(neither_reboots_nor_restarts_put_a_drains_deadline_off) {
    Host host = given_running();

    host.guest_is_busy = host.desired.held = true;
    for (int i = 0; i < 7; i++) {
        order(&host, NEW);
        run(&host, 5);
        if (i % 2 == 1)
            restart_agent(&host, "first");
        run(&host, 5);
    }

    assert_string_equal(host.holder.kernel.hex, NEW);
}

TEST(a_move_that_needs_clearance_waits_for_it_and_can_be_withdrawn) {
    Host host = given_running();

    host.desired.needs_clearance = true;
    order(&host, NEW);
    run(&host, 100);
    assert_int_equal(host.waiting.state, VM_ABSENT);

    host.desired.withdrawn = true;
    run(&host, 5);
    assert_runs(&host, OLD, "");
    assert_int_equal(host.interruptions, 0);
}

TEST(a_pause_does_not_wait_for_a_move_whose_clearance_has_lapsed) {
    Host host = given_running();

    host.desired.needs_clearance = true;
    order(&host, NEW);
    run(&host, 5);

    host.desired.goal = GOAL_PAUSED;
    host.desired.needs_clearance = false;
    host.desired.move++;
    run(&host, 5);

    /* These guests cannot save, so a refusal is the pause's end. */
    assert_int_equal(host.journal.ended_move, host.desired.move);
    assert_int_equal(host.journal.carry, SANDBOX_REPORT__CARRY__NOT_PAUSED);
}

TEST(a_drain_that_has_begun_is_seen_through) {
    Host host = given_running();

    host.guest_is_busy = host.has_clearance = host.desired.needs_clearance = true;
    order(&host, NEW);
    run(&host, 10);

    host.has_clearance = false;
    host.desired.withdrawn = true;
    run(&host, 100);
    assert_runs(&host, NEW, "");
}

TEST(a_drain_can_be_shortened) {
    Host host = given_running();

    host.guest_is_busy = true;
    order(&host, NEW);
    run(&host, 10);
    host.desired.drain_usec = USEC_PER_SEC;
    run(&host, 15);

    assert_runs(&host, NEW, "");
}

TEST(a_move_that_fails_after_the_hook_has_run_boots_the_old_kernel_afresh) {
    Host host = given_running();

    host.guest_is_busy = true;
    order(&host, NEW);
    run(&host, 10);
    host.waiting.state = VM_DEAD;
    run(&host, 100);

    assert_runs(&host, OLD, "it did not boot");
    assert_int_equal(host.interruptions, 1);
}

TEST(a_start_in_the_middle_of_a_gentle_stop_does_not_cut_its_drain_short) {
    Host host = given_running();

    host.guest_is_busy = host.desired.stops_gently = true;
    host.desired.goal = GOAL_STOPPED;
    run(&host, 10);
    order(&host, OLD);
    run(&host, 40);
    assert_int_equal(host.interruptions, 0);

    run(&host, 40);
    assert_runs(&host, OLD, "");
}

TEST(a_guest_that_ignores_orders_is_killed) {
    Host host = given_running();

    host.guest_is_deaf = true;
    host.desired.goal = GOAL_STOPPED;
    run(&host, 20);

    assert_int_equal(host.journal.phase, PHASE_STOPPED);
    assert_int_equal(host.interruptions, 1);
}

TEST(with_no_memory_to_spare_the_old_vm_stops_first) {
    Host host = given_running();

    host.readiness = READY_ONCE_STOPPED;
    order(&host, NEW);
    for (int second = 0; second < 30; second++) {
        run(&host, 1);
        assert_false(lives(&host.holder) && lives(&host.waiting));
    }

    assert_runs(&host, NEW, "");
}

TEST(a_swap_ends_once_wherever_the_agent_is_killed) {
    for (unsigned seconds = 0; seconds < 15; seconds++) {
        Host host = given_running();

        order(&host, NEW);
        run(&host, seconds);
        restart_agent(&host, "first");
        run(&host, 100);

        assert_runs(&host, NEW, "");
    }
}

TEST(a_sandbox_comes_back_after_its_host_reboots) {
    Host host = given_running();

    host.holder.state = VM_DEAD;
    restart_agent(&host, "second");
    run(&host, 20);

    assert_runs(&host, OLD, "");
}

/* act() asserts that the disk never has two holders, and is deleted only on a tombstone. */
TEST(no_run_of_mishaps_keeps_a_sandbox_from_its_goal) {
    static const char *const kernels[] = {OLD, NEW, PANICS, CANNOT_MOUNT};

    for (unsigned run_number = 1; run_number <= 300; run_number++) {
        Host host = given_running();
        unsigned seed = run_number;

        for (int mishap = 0; mishap < 40; mishap++) {
            int choice = rand_r(&seed) % 8;

            if (choice < 4)
                order(&host, kernels[choice]);
            else if (choice == 4)
                restart_agent(&host, "first");
            else if (choice == 5)
                host.desired.goal = GOAL_STOPPED;
            else if (lives(choice == 6 ? &host.holder : &host.waiting))
                (choice == 6 ? &host.holder : &host.waiting)->state = VM_DEAD;
            run(&host, (unsigned)rand_r(&seed) % 6);
        }

        run(&host, 2);
        order(&host, NEW);
        run(&host, 100);
        assert_runs(&host, NEW, "");

        host.desired.goal = GOAL_REMOVED;
        run(&host, 30);
        assert_int_equal(host.deletions, 1);
    }
}

TEST(a_quarantine_at_any_step_keeps_the_holder_until_its_release) {
    for (unsigned steps = 0; steps < 16; steps++) {
        Host host = given_running();
        unsigned interruptions;

        order(&host, NEW);
        run(&host, steps);
        interruptions = host.interruptions;
        host.desired.quarantined = host.guest_is_deaf = true;
        host.desired.goal = GOAL_STOPPED;
        run(&host, 5);
        restart_agent(&host, "first");
        host.desired = host.journal.spec;
        run(&host, 100);

        assert_int_equal(host.journal.phase, PHASE_FROZEN);
        assert_int_equal(host.waiting.state, VM_ABSENT);
        assert_int_equal(host.interruptions, interruptions);

        host.desired.quarantined = host.guest_is_deaf = false;
        order(&host, NEW);
        run(&host, 20);
        assert_runs(&host, NEW, "");
    }
}
