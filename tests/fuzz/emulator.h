/* Running AArch64 code on another machine. One guest process serves until this one ends. */
#ifndef TESTS_FUZZ_EMULATOR_H
#define TESTS_FUZZ_EMULATOR_H

#include "ir/function.h"
#include "tests/fuzz/runner.h"

/* Whether the build found qemu and a cross compiler. */
bool emulator_is_built(void);

/* Compiles the functions, in place of the last ones. False after an error, which `errors` has. */
bool emulator_load(kt_graph *errors, const ir_function *functions, size_t count, const char *cpu,
                   bool fast_math);

/* As runner_call. False if the guest crashed. */
bool emulator_call(call_record *call);

#endif
