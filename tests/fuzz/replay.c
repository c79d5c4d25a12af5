/* replay-TARGET FILE...: gives a target these inputs, with no fuzzer. */
#include "lib/base/program.h"
#include "tests/fuzz/target.h"

int main(int argc, char **argv) {
    program_start();
    for (int i = 1; i < argc; i++) {
        _cleanup_buffer_ Buffer input = {0};
        _cleanup_free_ uint8_t *exact = NULL;

        promise(file_read(argv[i], MIB, &input, NULL) >= 0);
        exact = xmemdup(input.data, input.size);
        LLVMFuzzerTestOneInput(exact, input.size);
    }
    return 0;
}
