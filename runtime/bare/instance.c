/* Opening a compiled program in the caller's memory, and what surrounds each call into it. */
#include "runtime/bare/bare.h"

#include <string.h>

enum { FPSCR_FLUSH_TO_ZERO = 1 << 24 };

/* Takes the next block of an instance's memory, and returns its offset. */
static size_t take_block(size_t *end, size_t bytes) {
    size_t start = *end;
    *end += bytes + -bytes % KT_RT_BARE_ALIGNMENT;
    return start;
}

/* Returns the bytes that an instance takes. Given their address, it also sets the instance up. */
static size_t place_instance(const kt_rt_program *program, char *base) {
    size_t end = 0, count = (size_t)program->variable_count;
    take_block(&end, sizeof(kt_instance));
    size_t addresses = take_block(&end, count * sizeof(void *));
    size_t slots = take_block(&end, count * sizeof(kt_rt_slot));
    size_t stamps = take_block(&end, (size_t)program->function_count * sizeof(uint32_t));
    size_t workspace = take_block(&end, (size_t)program->workspace_bytes);
    size_t scratch = take_block(&end, (size_t)program->scratch_bytes);
    size_t derived = take_block(&end, (size_t)program->derived_bytes);
    kt_instance *instance = (kt_instance *)base;
    if (instance) {
        memset(base, 0, workspace);
        instance->frame.workspace = base + workspace;
        instance->frame.scratch = base + scratch;
        instance->frame.derived = base + derived;
        instance->frame.variables = (void **)(base + addresses);
        instance->program = program;
        instance->slots = (kt_rt_slot *)(base + slots);
        instance->stamps = (uint32_t *)(base + stamps);
    }
    for (size_t i = 0; i < count; i++) {
        const void *initial = program->variables[i].initial;
        size_t bytes = kt_rt_variable_bytes(&program->variables[i]), at = take_block(&end, bytes);
        if (!instance) continue;
        instance->frame.variables[i] =
            initial ? memcpy(base + at, initial, bytes) : memset(base + at, 0, bytes);
    }
    return end;
}

/* The excess lets the memory start at any address. */
size_t kt_rt_memory_bytes(const kt_rt_program *program, int32_t threads) {
    (void)threads;
    return place_instance(program, NULL) + KT_RT_BARE_ALIGNMENT;
}

static const char *open_refusal(const kt_rt_program *program, const kt_open_options *options) {
    if (program->abi_version != KT_RT_ABI_VERSION)
        return "the code was compiled for another version of the runtime";
    if (!options->memory) return "a microcontroller has no heap, so the option `memory` is needed";
    if (options->memory_bytes < kt_rt_memory_bytes(program, 1))
        return "the memory given is too small for this program";
    if (options->threads < 0 || options->threads > 1 || options->parallel_for)
        return "a microcontroller has one thread";
    if (options->store || options->communicator || options->cpu)
        return "a microcontroller takes none of the options `store`, `communicator` and `cpu`";
    return NULL;
}

/* A program without random state refuses both, which is as it should be. */
static void restart_random_state(kt_instance *instance, uint64_t seed) {
    kt_instance_set_variable(instance, KT_RT_RANDOM_SEED, KT_U64, &seed, 1);
    kt_instance_set_variable(instance, KT_RT_RANDOM_CALLS, KT_U64, &(uint64_t){0}, 1);
    instance->error = NULL;
}

kt_instance *kt_rt_open(const kt_rt_program *program, const kt_open_options *options) {
    kt_open_options local;
    const char *error = kt_rt_read_options(&local, sizeof local, options)
                            ? open_refusal(program, &local)
                            : "the options set a field that this runtime does not know";
    if (local.error) *local.error = error;
    if (error) return NULL;
    char *base = (char *)local.memory + -(uintptr_t)local.memory % KT_RT_BARE_ALIGNMENT;
    place_instance(program, base);
    kt_instance *instance = (kt_instance *)base;
    instance->flush_denormals = local.flush_denormals != 0;
    if (local.seed) restart_random_state(instance, local.seed);
    return instance;
}

/* It holds nothing but the caller's memory. */
void kt_rt_close(kt_instance *instance) {
    (void)instance;
}

const char *kt_instance_error(const kt_instance *instance) {
    return instance ? instance->error : "the instance is NULL";
}

static void set_float_mode(uint32_t mode) {
    __asm__ volatile("vmsr fpscr, %0" : : "r"(mode));
}

void kt_rt_enter(kt_instance *instance) {
    instance->error = NULL;
    if (!instance->flush_denormals) return;
    __asm__ volatile("vmrs %0, fpscr" : "=r"(instance->caller_mode));
    set_float_mode(instance->caller_mode | FPSCR_FLUSH_TO_ZERO);
}

int kt_rt_leave(kt_instance *instance) {
    if (instance->flush_denormals) set_float_mode(instance->caller_mode);
    return KT_OK;
}

int kt_rt_fail(kt_instance *instance, int64_t status, const char *message) {
    instance->error = message;
    kt_rt_leave(instance);
    return (int)status;
}

/* Only an integer is spelled out: the code to print a float is larger than this whole runtime. */
int kt_rt_fail_on(kt_instance *instance, const char *message, int64_t dtype, const void *culprit) {
    kt_rt_writer out = kt_rt_begin_error(instance);
    kt_rt_put_text(&out, message);
    if (dtype == KT_F16 || dtype == KT_BF16 || dtype == KT_F32 || dtype == KT_F64) {
        kt_rt_put_text(&out, " another number");
    } else {
        size_t bytes = kt_dtype_size((kt_dtype)dtype);
        bool is_signed = dtype == KT_I8 || dtype == KT_I16 || dtype == KT_I32 || dtype == KT_I64;
        bool is_negative = is_signed && ((const int8_t *)culprit)[bytes - 1] < 0;
        uint64_t bits = is_negative ? UINT64_MAX : 0;
        memcpy(&bits, culprit, bytes);
        kt_rt_put_text(&out, is_negative ? " -" : " ");
        kt_rt_put_number(&out, is_negative ? -bits : bits);
    }
    return kt_rt_fail(instance, KT_ERROR_CHECK, instance->error);
}

void kt_rt_parallel(kt_instance *instance, kt_task *task, void *context, int64_t count) {
    (void)instance;
    task(context, 0, count, 0);
}
