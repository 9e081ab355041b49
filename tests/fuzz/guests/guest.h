/* What the fuzzer and an emulated guest say to each other, over a socket that is the guest's
 * standard input. Both are little-endian.
 *
 * The fuzzer sends a newline when it has linked a graph's code. From then on it sends call records,
 * and the guest sends each one back filled in. The first opens an instance and the last closes it;
 * neither names a function.
 *
 * So a guest either loads one library after another, or is linked with one graph and started anew
 * for each newline. PLATFORM.sh says how, by its first argument:
 *
 *   build GUEST CC_ARGUMENT...   compiles the guest
 *   link GUEST OBJECT CODE       links a graph's object
 *   run GUEST CODE               serves until the socket closes, and ends if the code crashes
 */
#ifndef TESTS_FUZZ_GUESTS_GUEST_H
#define TESTS_FUZZ_GUESTS_GUEST_H

#include "tests/fuzz/runner.h"

/* A graph's object defines one of these, named `fuzzed_code`. */
typedef struct {
    const kt_rt_program *program;
    int (*entries[])(kt_instance *instance, const int64_t *sizes, void *const *arguments);
} guest_code;

/* Answers the records of one graph. False if the fuzzer has gone. */
bool guest_serve(const guest_code *code);

/* Each platform defines these, and main. They are false if the fuzzer has gone. */
bool guest_receive(void *data, size_t bytes);
bool guest_send(const void *data, size_t bytes);

#endif
