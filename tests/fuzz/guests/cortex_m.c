/* Firmware that serves the one graph that it was linked with, over the emulator's own standard
 * input and output. It has the whole runtime, with a heap, since the fuzzer sets variables in a
 * store. */
#include <semihost.h>

#include "tests/fuzz/guests/guest.h"

extern const guest_code fuzzed_code;

static int input, output;

/* Each semihosting call returns how many bytes it has left undone. */
bool guest_receive(void *data, size_t bytes) {
    for (size_t left = bytes, before; (before = left);)
        if ((left = sys_semihost_read(input, (char *)data + bytes - left, left)) >= before)
            return false;
    return true;
}

bool guest_send(const void *data, size_t bytes) {
    for (size_t left = bytes, before; (before = left);)
        if ((left = sys_semihost_write(output, (const char *)data + bytes - left, left)) >= before)
            return false;
    return true;
}

/* The store's 64-bit atomics, on one core that takes no interrupts. */

uint64_t __atomic_load_8(const volatile void *cell, int order) {
    return *(const volatile uint64_t *)cell;
}

void __atomic_store_8(volatile void *cell, uint64_t value, int order) {
    *(volatile uint64_t *)cell = value;
}

uint64_t __atomic_fetch_add_8(volatile void *cell, uint64_t step, int order) {
    return (*(volatile uint64_t *)cell += step) - step;
}

int main(void) {
    input = sys_semihost_open(":tt", SH_OPEN_R);
    output = sys_semihost_open(":tt", SH_OPEN_W);
    return !guest_serve(&fuzzed_code);
}
