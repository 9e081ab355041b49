/* A program that serves the one graph that it was linked with. wasm32.mjs has the socket. */
#include "tests/fuzz/guests/guest.h"

/* NOLINTBEGIN(clang-diagnostic-unknown-attributes): the linter compiles for the host. */
#define FROM_NODE(name) __attribute__((import_module("fuzzer"), import_name(name)))
FROM_NODE("receive") bool node_receive(void *data, size_t bytes);
FROM_NODE("send") bool node_send(const void *data, size_t bytes);
/* NOLINTEND(clang-diagnostic-unknown-attributes) */

extern const guest_code fuzzed_code;

bool guest_receive(void *data, size_t bytes) {
    return node_receive(data, bytes);
}

bool guest_send(const void *data, size_t bytes) {
    return node_send(data, bytes);
}

int main(void) {
    return !guest_serve(&fuzzed_code);
}
