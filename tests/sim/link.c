/* Chance, and the messages on their way. */
#include <stdarg.h>
#include <stdio.h>

#include "lib/base/text.h"
#include "tests/sim/sim.h"

#define LATEST_USEC (10 * USEC_PER_MINUTE)

/* Knuth's 64-bit congruence, of which only the high bits are any good. */
uint64_t sim_random(Sim *sim, uint64_t bound) {
    sim->random = sim->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (sim->random >> 32) % bound;
}

static _printf_(2, 0) void print_line(const Sim *sim, const char *format, va_list arguments) {
    printf("seed %" PRIu64 " at %" PRIu64 "s: ", sim->seed, sim->now / USEC_PER_SEC);
    vprintf(format, arguments);
    putchar('\n');
}

void sim_trace(const Sim *sim, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    if (sim->traces)
        print_line(sim, format, arguments);
    va_end(arguments);
}

void sim_fail(const Sim *sim, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    print_line(sim, format, arguments);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

int sim_kernel(const Sim *sim, const char *digest) {
    for (int i = 0; i < SIM_KERNELS; i++)
        if (streq(sim->kernels[i].hex, digest))
            return i;
    return -1;
}

void link_send(Sim *sim, size_t node, bool is_for_node, const void *contents) {
    unsigned copies = sim->has_faults && one_in(sim, 5) ? 2 * (unsigned)sim_random(sim, 2) : 1;

    sim->sent++;
    while (copies-- > 0) {
        usec_t delay = 0;

        if (sim->has_faults && one_in(sim, 8))
            delay = sim_random(sim, one_in(sim, 10) ? LATEST_USEC : 8 * STEP_USEC);
        vector_push(&sim->messages, xmemdup(&(Message){node, is_for_node, sim->now + delay, sim->sent,
                                                       sim->nodes[node].boots, message_pack(contents)},
                                            sizeof(Message)));
    }
}

static void message_drop(Message *message) {
    buffer_done(&message->bytes);
    free(message);
}

void link_deliver(Sim *sim, bool to_nodes, void (*take)(Sim *sim, const Message *message)) {
    _cleanup_vector_ Vector messages = TAKE_STRUCT(sim->messages);

    VECTOR_FOREACH(Message, message, &messages) {
        const SimNode *node = &sim->nodes[message->node];

        if (message->is_for_node != to_nodes || message->due_usec > sim->now) {
            vector_push(&sim->messages, message);
            continue;
        }
        if (sim->now >= node->cut_off_until_usec && message->boots == node->boots)
            take(sim, message);
        message_drop(message);
    }
}

void link_done(Sim *sim) {
    VECTOR_FOREACH(Message, message, &sim->messages)
        message_drop(message);
    vector_done(&sim->messages);
}
