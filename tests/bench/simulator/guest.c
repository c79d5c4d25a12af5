/* In place of a guest: each of its commands prints a line every two seconds, for as long as its VM and its client last.
 */
#include "lib/base/text.h"
#include "tests/bench/simulator/vmm.h"

#define LINE "a line of a simulated command's output\n"
#define LINE_USEC (2 * USEC_PER_SEC)

typedef struct Command {
    Id id;
    Vm *vm;
    uint64_t offset;
    bool is_asked;
    Watch printing;
} Command;

static Map commands;

static void answer(Vm *vm, const char *id, TaskReply__State state, uint64_t offset, const char *output) {
    TaskReply reply = TASK_REPLY__INIT;

    reply.id = (char *)id;
    reply.state = state;
    reply.stdout_offset = offset;
    reply.stdout_data = (ProtobufCBinaryData){.len = strlen(output), .data = (uint8_t *)output};
    vm->vms->on_task_reply(vm, &reply, vm->vms->userdata);
}

static void print_line(void *userdata) {
    Command *command = userdata;

    if (TAKE_VALUE(command->is_asked, false))
        answer(command->vm, command->id.hex, TASK_REPLY__STATE__RUNNING, command->offset, LINE);
}

static Command *start_command(Vm *vm, const char *id) {
    Command *command = xmemdup(&(Command){.vm = vm}, sizeof(Command));

    STRING_COPY(command->id.hex, id);
    map_put(&commands, command->id.hex, command);
    watch_every(&command->printing, vm->vms->event, LINE_USEC, print_line, command);
    return command;
}

void vm_send_task(Vm *vm, const TaskRequest *request) {
    Command *command = map_get(&commands, request->id);

    if (!command && request->start)
        command = start_command(vm, request->id);
    if (!command || request->start)
        answer(vm, request->id, command ? TASK_REPLY__STATE__RUNNING : TASK_REPLY__STATE__LOST, 0, "");
    if (!command)
        return;

    command->offset = request->stdout_offset;
    command->is_asked = true;
    if (request->release) {
        watch_stop(&command->printing);
        free(map_remove(&commands, request->id));
    }
}
