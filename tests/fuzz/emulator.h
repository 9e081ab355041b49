/* Running another platform's code. One guest serves until this process ends or wants another. */
#ifndef TESTS_FUZZ_EMULATOR_H
#define TESTS_FUZZ_EMULATOR_H

#include "ir/function.h"
#include "tests/fuzz/runner.h"

/* Whether the build has made that platform's guest. */
bool emulator_is_built(const char *platform_name);

/* Compiles the functions, in place of the last ones. False after an error, which `errors` has. */
bool emulator_load(kt_graph *errors, const ir_function *functions, size_t count,
                   const char *platform_name, const kt_compile_options *options);

/* As runner_call. False if the guest crashed. */
bool emulator_call(call_record *call);

#endif
